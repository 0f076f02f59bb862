"""Log-mel features with deltas (section 3.3)."""

import math

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn import functional as F

from pmsing.models.frontend import Frontend, in_blocks
from singlab.errors import InputError
from singlab.limits import Bands, Milliseconds, Rate, Size
from singlab.registry import register

FLOOR_DB = -100.0
DEPTH_DB = 90.0  # below a frame's own level, where `relative_level` cuts its spectrum off
CONTEXT = 16  # frames


def mel_filters(sample_rate: int, n_fft: int, n_mels: int, f_min: float, f_max: float) -> tuple[Tensor, Tensor]:
    """SpeechBrain's triangles, as (bins up to f_max, mels); and each one's upper edge in Hz."""
    if not f_min < f_max <= sample_rate / 2:
        raise InputError(f"f_max ({f_max:g}) must lie above f_min and at most at half of sample_rate")
    low, high = (2595 * math.log10(1 + hz / 700) for hz in (f_min, f_max))
    edges = 700 * (10 ** (torch.linspace(low, high, n_mels + 2) / 2595) - 1)
    hz = torch.fft.rfftfreq(n_fft, 1 / sample_rate)
    filters = (1 - (hz[hz <= f_max, None] - edges[1:-1]).abs() / edges.diff()[:-1]).clamp(min=0)
    if not filters.any(dim=0).all():
        raise InputError(f"n_fft ({n_fft}) is too small to fill {n_mels} mel bands")
    return filters, edges[2:]


def _delta(x: Tensor) -> Tensor:
    """The slope over five frames."""
    padded = torch.cat([x[:1], x[:1], x, x[-1:], x[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@register("log_mel")
class LogMel(Frontend):
    """SpeechBrain's `Fbank`, less its floor at 80 dB under the input's peak, which ties frames to each other.

    Frame t is centred on (t + ½)·hop, the middle of the stretch that it labels.

    With `relative_level`, each frame's mels are relative to their sum, so that a recording's gain does not count.
    The deltas still show how the level changes.
    """

    window: Tensor
    filters: Tensor

    def __init__(
        self,
        sample_rate: Rate = 48_000,
        n_fft: Size = 2048,
        n_mels: Bands = 128,
        f_min: NonNegativeFloat = 0,
        f_max: PositiveFloat = 16_000,
        win_ms: Milliseconds = 25,
        hop_ms: Milliseconds = 10,
        deltas: bool = True,
        relative_level: bool = False,
    ) -> None:
        hop, window = round(sample_rate * hop_ms / 1000), round(sample_rate * win_ms / 1000)
        filters, upper_edges = mel_filters(sample_rate, n_fft, n_mels, f_min, f_max)
        if not 0 < hop <= window <= min(n_fft, CONTEXT * hop):
            raise InputError(f"win_ms ({window} samples) must be 1 to {CONTEXT} hops, and fit n_fft ({n_fft})")
        upper_edges = upper_edges.repeat(3 if deltas else 1)
        super().__init__(sample_rate, hop, len(upper_edges), CONTEXT, f_max, upper_edges)
        self.n_fft, self.n_mels, self.deltas, self.relative_level = n_fft, n_mels, deltas, relative_level
        self.register_buffer("window", torch.hamming_window(window), persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        hop, length = self.hop_samples, len(self.window)
        before = (length - hop) // 2
        padded = F.pad(waveform, (before, length - 1 - before))
        parts = []
        for frames in in_blocks(padded.unfold(0, length, hop)):
            spectrum = torch.fft.rfft(frames * self.window, self.n_fft)[:, : len(self.filters)]
            parts.append((spectrum.real.square() + spectrum.imag.square()) @ self.filters)
        power = torch.cat(parts)
        mels = static = (10 * power.log10()).clamp(min=FLOOR_DB)
        if self.relative_level:
            shape = (10 * (power / power.sum(dim=1, keepdim=True)).log10()).clamp(min=-DEPTH_DB)
            static = torch.where(self.silent(mels)[:, None], FLOOR_DB, shape)
        if not self.deltas:
            return static
        return torch.cat([static, first := _delta(mels), _delta(first)], dim=1)

    def silent(self, features: Tensor) -> Tensor:
        return features[..., : self.n_mels].amax(dim=-1) <= FLOOR_DB

    def picture(self, features: np.ndarray) -> np.ndarray:
        return features[:, : self.n_mels]
