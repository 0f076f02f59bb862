"""A trained phonation model, applied to recordings of any number and length in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from pmsing.detection import Detection
from pmsing.models import PhonationModel
from singlab.audio import Audio, Source, each_source
from singlab.chunks import Chunk, overlapping
from singlab.device import pick_device
from singlab.errors import InputError

# In frames. All are multiples of any usual network's stride, so that chunks pool as the whole would.
CHUNK, CONTEXT = 3072, 256
BATCH_FRAMES = 4 * (CHUNK + 2 * CONTEXT)
POOL_FRAMES = 3 * BATCH_FRAMES  # gathered before they are sorted by length into batches


@dataclass
class _Job:
    """One recording on its way through the network."""

    parts: list[Any] = field(default_factory=list)  # each chunk's probabilities, once computed
    duration: float | None = None  # set when the last chunk has been read
    error: InputError | None = None


class Detector:
    """Finds breathy, neutral and pressed segments in recordings of one unaccompanied voice.

    >>> segments = Detector.load("RUN/model")("song.m4a")
    """

    def __init__(self, model: PhonationModel, device: str = "auto") -> None:
        self.device = pick_device(device)
        self.model = model.to(self.device).eval()

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        return cls(PhonationModel.load(Path(folder)), device)

    def __call__(self, audio: Source, sample_rate: int | None = None, *, channel: int | None = None) -> Detection:
        """From a path, a file's bytes, an open file, or an array or tensor and its sample rate.

        Channels are mixed unless one is picked, counting from 1.
        """
        (result,) = self._stream([(audio, sample_rate, channel)])
        if isinstance(result, InputError):
            raise result
        return result

    def many(
        self, paths: Iterable[Source], channel: int | None = None, *, sample_rate: int | None = None
    ) -> Iterator[Detection | InputError]:
        """A result per recording, in order, computed in batches. A bad one gives its error and stops nothing.

        Each is what a call takes, or an (array, rate) pair. `sample_rate` is that of the arrays which come without.
        """
        return self._stream((source, rate, channel) for source, rate in each_source(paths, sample_rate))

    def _stream(self, sources: Iterable[tuple[Source, int | None, int | None]]) -> Iterator[Detection | InputError]:
        size, context = (frames + -frames % self.model.stride for frames in (CHUNK, CONTEXT))
        jobs: deque[_Job] = deque()
        pool: list[tuple[_Job, int, Chunk]] = []
        for source in sources:
            jobs.append(job := _Job())
            try:
                audio = Audio(*source)
                self.model.check_rate(audio.name, audio.sample_rate)
                for chunk in overlapping(self.model.feature_blocks(audio), size, context):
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
        return Detection(self.model.segments(np.concatenate(job.parts), job.duration), round(job.duration, 6))
