"""A trained phonation model, applied to recordings of any number and length in bounded memory."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from pmsing.bundled import BUNDLED
from pmsing.detection import Detection
from pmsing.labels import FLOW, MODES
from pmsing.models import PhonationModel
from singlab.analysis.solo import NOISE, check_solo
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import Chunk, overlapping
from singlab.parallel import torch_results
from singlab.predictor import Predictor, Request, pools
from singlab.segments import Segment, covered

# In frames. All are multiples of any usual network's stride, so that chunks pool as the whole would.
CHUNK, CONTEXT = 3072, 256
BATCH_FRAMES = 4 * (CHUNK + 2 * CONTEXT)
POOL_FRAMES = 3 * BATCH_FRAMES  # gathered before they are sorted by length into batches
FILES_AHEAD, HELD_SECONDS = 16, 90  # a longer file is decoded twice, for the check and for the model


def chunk_frames(model: PhonationModel) -> tuple[int, int]:
    """The frames that the network is run for at a time, and the context on either side of them."""
    return CHUNK + -CHUNK % model.stride, CONTEXT + -CONTEXT % model.stride


class Begun(NamedTuple):
    audio: Audio
    blocks: Iterator[np.ndarray]  # of features
    left_out: list[Segment]


@dataclass
class _Job:
    """One recording on its way through the network."""

    parts: list[Any] = field(default_factory=list)  # each chunk's probabilities, once computed
    duration: float | None = None  # set when the last chunk has been read
    left_out: list[Segment] = field(default_factory=list)
    error: InputError | None = None


class Detector(Predictor[Detection]):
    """Finds the segments of each label, by default breathy, neutral and pressed, in one unaccompanied voice.

    Parameters
    ----------
    model
        A phonation model. `Detector.load` takes a model folder in its place.
    device
        auto, cpu, cuda or cuda:N.

    Examples
    --------
    >>> detector = pmsing.Detector.load()
    >>> segments = detector("song.m4a")
    """

    model_classes = (PhonationModel,)
    bundled = BUNDLED
    model: PhonationModel

    def _results(self, requests: Iterable[Request]) -> Iterator[Detection | InputError]:
        several_at_once = (list(torch_results(self._attempt, pool)) for pool in pools(requests, FILES_AHEAD))
        return self.detections(itertools.chain.from_iterable(several_at_once))

    def _attempt(self, request: Request) -> Begun | InputError:
        try:
            audio = self._open(request)
            return self.begin(audio, audio.held(self.model.frontend.sample_rate, HELD_SECONDS), request.force)
        except InputError as error:
            return error.with_traceback(None)

    def begin(self, audio: Audio, held: Audio, force: bool) -> Begun:
        """Checks the audio and computes its first block of features, which for a short recording is all of them."""
        left_out = [] if force else check_solo(held, allow_speech=True)
        if not set(self.model.modes) <= {*MODES, FLOW}:  # other labels, such as vocal fry, may have no pitch
            left_out = [stretch for stretch in left_out if stretch.label != NOISE]
        blocks = self.model.feature_blocks(held)
        return Begun(audio, itertools.chain([next(blocks)], blocks), left_out)

    def detections(self, recordings: Iterable[Begun | InputError]) -> Iterator[Detection | InputError]:
        """Runs the network on batches of chunks, whichever recordings they belong to."""
        size, context = chunk_frames(self.model)
        jobs: deque[_Job] = deque()
        pool: list[tuple[_Job, int, Chunk]] = []
        for opened in recordings:
            jobs.append(job := _Job())
            if isinstance(opened, InputError):
                job.error = opened
                continue
            audio, blocks, job.left_out = opened
            try:
                for chunk in overlapping(blocks, size, context):
                    pool.append((job, len(job.parts), chunk))
                    job.parts.append(None)
                    if sum(len(chunk.data) for *_, chunk in pool) >= POOL_FRAMES:
                        self._run(pool)
                        while jobs[0] is not job:
                            yield self._result(jobs.popleft())
                job.duration = audio.seconds_read
                audio.log_faults()
            except InputError as error:
                job.error = error
        self._run(pool)
        yield from map(self._result, jobs)

    def _run(self, pool: list[tuple[_Job, int, Chunk]]) -> None:
        """Empties the pool into its jobs."""
        pool.sort(key=lambda item: len(item[2].data))
        while pool:
            batch = [pool.pop()]
            longest = len(batch[0][2].data)
            while pool and (len(batch) + 1) * longest <= BATCH_FRAMES and len(pool[-1][2].data) > 0.7 * longest:
                batch.append(pool.pop())
            rows = [torch.from_numpy(chunk.data) for *_, chunk in batch]
            with torch.inference_mode():
                features = pad_sequence(rows, batch_first=True).to(self.device)
                probabilities = self.model(features, torch.tensor([len(row) for row in rows])).cpu().numpy()
            for (job, index, chunk), row in zip(batch, probabilities, strict=True):
                job.parts[index] = row[chunk.start : chunk.end].copy()

    def _result(self, job: _Job) -> Detection | InputError:
        if job.error is not None:
            return job.error
        assert job.duration is not None
        probabilities, hop = np.concatenate(job.parts), self.model.frontend.hop
        probabilities[covered(job.left_out, len(probabilities), hop)] = np.eye(len(self.model.labels))[0]
        segments = self.model.segments(probabilities, job.duration)
        return Detection(segments, round(job.duration, 6), self.model.modes, probabilities, hop, job.left_out)
