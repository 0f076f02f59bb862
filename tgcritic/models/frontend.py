"""TG-Critic's two inputs: the constant-Q transform (section 2.2) and the timbre vector (section 2.1)."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from singlab.analysis.autocorrelation import RATE
from singlab.analysis.voicing import HOP, Voicing
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.limits import Bands, Few
from singlab.registry import register
from tgcritic.models.cqt import CQT
from tgcritic.models.cross import CrossEncoder, CrossMel, Share, TimbreStatistics, timbregram

E2 = 82.41  # Hz
FLOOR_DB = -40.0  # relative to the singing's level

LowestHz = Annotated[float, Field(ge=16, le=RATE / 2)]


@register("cqt_timbre")
class CriticFrontend(nn.Module):
    """Holds the timbre encoder's weights, so that a model folder is all that scoring needs."""

    timbre_mean: Tensor  # these two normalise the song vector, and are so named in stored models
    timbre_scale: Tensor

    def __init__(
        self,
        bins: Bands = 96,
        bins_per_octave: Few = 24,
        f_min: LowestHz = E2,
        timbre: bool = True,
        timbre_f_max: PositiveFloat = 7600,
        timbre_level_db: float | None = -23,
        min_periodicity: Share = 0.6,
        range_db: PositiveFloat = 30,
        min_singing: Share = 0.7,
    ) -> None:
        super().__init__()
        if bins / bins_per_octave > math.log2(RATE / 2 / f_min):
            raise InputError(f"{bins} CQT bins at {bins_per_octave} per octave reach past {RATE // 2} Hz")
        self.bins, self.statistics = bins, TimbreStatistics()
        self.cqt = CQT(RATE, HOP, f_min, bins, bins_per_octave)
        self.mel = CrossMel(timbre_f_max, timbre_level_db, min_periodicity, range_db, min_singing)
        self.encoder = CrossEncoder().requires_grad_(False).eval() if timbre else None
        self.bandwidth = max(timbre_f_max * timbre, f_min * 2 ** (bins / bins_per_octave))
        self.register_buffer("timbre_mean", torch.zeros(self.statistics.size))
        self.register_buffer("timbre_scale", torch.ones(self.statistics.size))

    @property
    def device(self) -> torch.device:
        return self.timbre_mean.device

    def train(self, mode: bool = True) -> Any:
        return super().train(False)  # the timbre encoder is never trained with the critic

    def cqt_blocks(self, audio: Audio) -> Iterator[np.ndarray]:
        """Consecutive (frames, bins) blocks of magnitudes, equal to those of the whole recording at once."""
        context = self.cqt.reach + -self.cqt.reach % HOP
        for chunk in overlapping(audio.blocks(RATE), 1024 * HOP, context):
            magnitudes = self.cqt(torch.from_numpy(chunk.data).to(self.device))
            yield magnitudes[chunk.start // HOP : -(-chunk.end // HOP)].cpu().numpy()

    def song_vector(self, audio: Audio, voicing: Voicing) -> np.ndarray:
        """What describes the whole song: its timbre, or zeros without one. Empty if no window holds enough singing."""
        if self.encoder is None:
            return np.zeros(self.statistics.size, np.float32)
        embeddings = timbregram(self.mel, self.encoder, audio, voicing)
        return self.statistics(embeddings) if len(embeddings) else np.zeros(0, np.float32)

    def fit(self, song_vectors: Sequence[np.ndarray]) -> None:
        """Takes the training vectors' statistics. Unscaled, the variances would be too small to count."""
        vectors = torch.from_numpy(np.stack(song_vectors))
        self.timbre_mean.copy_(vectors.mean(dim=0))
        deviations = vectors.var(dim=0, correction=0).view(2, -1).mean(dim=1, keepdim=True).sqrt()  # per half
        self.timbre_scale.copy_((1 / deviations.clamp(min=1e-6)).expand(2, len(self.timbre_mean) // 2).flatten())

    def normalise(self, vectors: Tensor) -> Tensor:
        return (vectors - self.timbre_mean) * self.timbre_scale

    @staticmethod
    def crop(cqt: np.ndarray, level_db: float, start: int, frames: int) -> np.ndarray:
        """A window in log magnitude, relative to the singing's level.

        A shorter recording repeats: padding would tell the network its length.
        """
        window = cqt[start : start + frames]
        window = window if len(window) == frames else window[np.arange(frames) % len(window)]
        return np.log10(np.maximum(window * np.float32(10 ** (-level_db / 20)), 10 ** (FLOOR_DB / 20)))
