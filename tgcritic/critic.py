"""A trained quality model, applied to recordings of any length."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

import numpy as np

from singlab.audio import Audio
from singlab.device import pick_device
from singlab.errors import InputError
from tgcritic.assessment import Assessment
from tgcritic.models import QualityModel
from tgcritic.models.model import Features
from tgcritic.models.voicing import periodicity_and_level


class Critic:
    """Rates recordings of one unaccompanied voice.

    >>> assessment = Critic.load("RUN/model")("song.m4a")
    """

    def __init__(self, model: QualityModel, device: str = "auto") -> None:
        self.model = model.to(pick_device(device)).eval()

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        return cls(QualityModel.load(Path(folder)), device)

    def __call__(
        self, audio: str | Path | np.ndarray, sample_rate: int | None = None, *, channel: int | None = None
    ) -> Assessment:
        """From a file, or an array and its sample rate. Raises `TooLittleSinging` rather than guess."""
        source, frontend = Audio(audio, sample_rate, channel), self.model.frontend
        self.model.check_rate(source.name, source.sample_rate)
        voicing = frontend.mel.voicing(periodicity_and_level(source))
        timbre = frontend.timbre_vector(source, voicing)
        self.model.require_singing(source.name, voicing, timbre)
        cqt = np.concatenate(list(frontend.cqt_blocks(source)))
        return self.model.assess(Features(cqt, voicing, timbre, source.seconds_read))

    def many(self, paths: Iterable[str | Path], channel: int | None = None) -> Iterator[Assessment | InputError]:
        """A result per file, in order. A bad or silent file gives its error and stops nothing."""
        for path in paths:
            try:
                yield self(path, channel=channel)
            except InputError as error:
                yield error
