"""A trained quality model, applied to recordings of any length."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from singlab.audio import Audio, Source, each_source
from singlab.device import pick_device
from singlab.errors import InputError
from singlab.model_folder import task_of
from singlab.parallel import torch_results
from tgcritic.assessment import Assessment
from tgcritic.models import FewShotModel, QualityModel

FILES_AT_ONCE = 4
POOL = 64  # recordings taken from the caller at a time, so that a generator of arrays need not fit in memory


class Critic:
    """Rates recordings of one unaccompanied voice.

    >>> assessment = Critic.load("RUN/model")("song.m4a")
    """

    def __init__(self, model: QualityModel | FewShotModel, device: str = "auto") -> None:
        self.model = model.to(pick_device(device)).eval()

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        kind = FewShotModel if task_of(Path(folder)) == FewShotModel.task else QualityModel
        return cls(kind.load(Path(folder)), device)

    def __call__(self, audio: Source, sample_rate: int | None = None, *, channel: int | None = None) -> Assessment:
        """From a path, a file's bytes, an open file, or an array or tensor and its sample rate.

        Raises `TooLittleSinging` rather than guess.
        """
        source = Audio(audio, sample_rate, channel)
        self.model.check_rate(source.name, source.sample_rate)
        try:
            return self.model.hear(source.held())  # it is read several times
        finally:
            source.log_faults()

    def many(
        self, paths: Iterable[Source], channel: int | None = None, *, sample_rate: int | None = None
    ) -> Iterator[Assessment | InputError]:
        """A result per recording, in order, several at a time. A bad or silent one gives its error and stops nothing.

        Each is what a call takes, or an (array, rate) pair. `sample_rate` is that of the arrays which come without.
        """

        def attempt(item: tuple[Source, int | None]) -> Assessment | InputError:
            try:
                return self(*item, channel=channel)
            except InputError as error:
                return error.with_traceback(None)  # which would keep the file's features alive

        sources = each_source(paths, sample_rate)
        while pool := list(itertools.islice(sources, POOL)):
            yield from torch_results(attempt, pool, FILES_AT_ONCE)
