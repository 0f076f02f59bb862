"""A trained quality model, applied to recordings of any length."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from singlab.audio import Audio
from singlab.device import pick_device
from singlab.errors import InputError
from singlab.model_folder import task_of
from singlab.parallel import torch_results
from tgcritic.assessment import Assessment
from tgcritic.models import FewShotModel, QualityModel

FILES_AT_ONCE = 4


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

    def __call__(
        self, audio: str | Path | np.ndarray, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Assessment:
        """From a file, or an array and its sample rate. Raises `TooLittleSinging` rather than guess."""
        source = Audio(audio, sample_rate, channel)
        self.model.check_rate(source.name, source.sample_rate)
        return self.model.hear(source.held())  # it is read several times

    def many(self, paths: Iterable[str | Path], channel: int | None = None) -> Iterator[Assessment | InputError]:
        """A result per file, in order, several at a time. A bad or silent file gives its error and stops nothing."""

        def attempt(path: str | Path) -> Assessment | InputError:
            try:
                return self(path, channel=channel)
            except InputError as error:
                return error.with_traceback(None)  # which would keep the file's features alive

        return torch_results(attempt, list(paths), FILES_AT_ONCE)
