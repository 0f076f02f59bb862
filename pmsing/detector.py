"""A trained phonation model, applied to recordings of any number and length in bounded memory."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from pmsing.detection import Detection
from pmsing.models import PhonationModel
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import Chunk, overlapping
from singlab.parallel import torch_results
from singlab.predictor import Predictor, Request

# In frames. All are multiples of any usual network's stride, so that chunks pool as the whole would.
CHUNK, CONTEXT = 3072, 256
BATCH_FRAMES = 4 * (CHUNK + 2 * CONTEXT)
POOL_FRAMES = 3 * BATCH_FRAMES  # gathered before they are sorted by length into batches
FILES_AHEAD = 16

Opened = tuple[Audio, Iterator[np.ndarray]]  # a recording, and its blocks of features


@dataclass
class _Job:
    """One recording on its way through the network."""

    parts: list[Any] = field(default_factory=list)  # each chunk's probabilities, once computed
    duration: float | None = None  # set when the last chunk has been read
    error: InputError | None = None


class Detector(Predictor[Detection]):
    """Finds the segments of each label, by default breathy, neutral and pressed, in one unaccompanied voice.

    >>> segments = Detector.load("RUN/model")("song.m4a")
    """

    model_classes = (PhonationModel,)
    model: PhonationModel

    def _results(self, requests: Iterable[Request]) -> Iterator[Detection | InputError]:
        size, context = (frames + -frames % self.model.stride for frames in (CHUNK, CONTEXT))
        jobs: deque[_Job] = deque()
        pool: list[tuple[_Job, int, Chunk]] = []
        for opened in self._opened(requests):
            jobs.append(job := _Job())
            if isinstance(opened, InputError):
                job.error = opened
                continue
            audio, blocks = opened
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

    def _opened(self, requests: Iterable[Request]) -> Iterator[Opened | InputError]:
        """Several files are begun at once. An array or an open file is read before the caller gets to change it."""
        waiting: list[Request] = []
        for request in requests:
            waiting.append(request)
            if len(waiting) == FILES_AHEAD or not isinstance(request[0], str | os.PathLike):
                yield from list(torch_results(self._open, waiting))
                waiting = []
        yield from list(torch_results(self._open, waiting))

    def _open(self, request: Request) -> Opened | InputError:
        """Computes the first block of features, which for a short recording is all of them."""
        try:
            audio = Audio(*request)
            self.model.check_rate(audio.name, audio.sample_rate)
            blocks = self.model.feature_blocks(audio)
            return audio, itertools.chain([next(blocks)], blocks)
        except InputError as error:
            return error.with_traceback(None)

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
        segments = self.model.segments(np.concatenate(job.parts), job.duration)
        return Detection(segments, round(job.duration, 6), self.model.modes)
