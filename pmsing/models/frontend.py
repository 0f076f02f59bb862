"""Log-mel features with deltas (section 3.3), and the training statistics that normalise them."""

import math
from collections.abc import Iterable

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.errors import InputError
from singlab.limits import Bands, Milliseconds, Rate, Size
from singlab.registry import register

FLOOR_DB = -100.0


def _delta(x: Tensor) -> Tensor:
    """The slope over five frames."""
    padded = torch.cat([x[:1], x[:1], x, x[-1:], x[-1:]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


@register("log_mel")
class LogMel(nn.Module):
    """SpeechBrain's `Fbank`, less its floor at 80 dB under the input's peak, which ties frames to each other.

    Frame t is centred on (t + ½)·hop, the middle of the stretch that it labels.
    """

    context = 16  # frames on either side that a frame may depend on
    mean: Tensor
    scale: Tensor
    bandwidth: Tensor
    window: Tensor
    filters: Tensor
    upper_edges: Tensor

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
    ) -> None:
        super().__init__()
        self.sample_rate, self.n_fft, self.n_mels, self.deltas = sample_rate, n_fft, n_mels, deltas
        self.hop_samples, window = round(sample_rate * hop_ms / 1000), round(sample_rate * win_ms / 1000)
        if not f_min < f_max <= sample_rate / 2:
            raise InputError(f"f_max ({f_max:g}) must lie above f_min and at most at half of sample_rate")
        if not 0 < self.hop_samples <= window <= min(n_fft, self.context * self.hop_samples):
            raise InputError(f"win_ms ({window} samples) must be 1 to {self.context} hops, and fit n_fft ({n_fft})")
        self.hop = self.hop_samples / sample_rate  # seconds
        self.size = n_mels * (3 if deltas else 1)

        low, high = (2595 * math.log10(1 + hz / 700) for hz in (f_min, f_max))
        edges = 700 * (10 ** (torch.linspace(low, high, n_mels + 2) / 2595) - 1)
        hz = torch.fft.rfftfreq(n_fft, 1 / sample_rate)
        filters = (1 - (hz[hz <= f_max, None] - edges[1:-1]).abs() / edges.diff()[:-1]).clamp(min=0)
        if not filters.any(dim=0).all():
            raise InputError(f"n_fft ({n_fft}) is too small to fill {n_mels} mel bands")
        self.register_buffer("window", torch.hamming_window(window), persistent=False)
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("upper_edges", edges[2:].repeat(self.size // n_mels), persistent=False)
        self.register_buffer("mean", torch.zeros(self.size))
        self.register_buffer("scale", torch.ones(self.size))
        self.register_buffer("bandwidth", torch.tensor(float(f_max)))  # Hz that a recording must cover

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) → (frames, size), before normalisation. This is what the cache holds."""
        hop, length = self.hop_samples, len(self.window)
        before = (length - hop) // 2
        padded = F.pad(waveform, (before, -len(waveform) % hop + length - hop - before))
        parts = []
        for frames in padded.unfold(0, length, hop).split(256):  # blocks that stay in the CPU's cache
            spectrum = torch.fft.rfft(frames * self.window, self.n_fft)[:, : len(self.filters)]
            parts.append((spectrum.real.square() + spectrum.imag.square()) @ self.filters)
        mels = (10 * torch.cat(parts).log10()).clamp(min=FLOOR_DB)
        if not self.deltas:
            return mels
        return torch.cat([mels, first := _delta(mels), _delta(first)], dim=1)

    def fit(self, training_features: Iterable[Tensor]) -> None:
        """Takes each feature's mean and deviation."""
        frames, sums = 0, torch.zeros(2, len(self.mean), dtype=torch.float64)
        for features in training_features:
            frames += len(features)
            sums += torch.stack([features.double().sum(dim=0), features.double().square().sum(dim=0)])
        mean, square = sums / frames
        self.mean.copy_(mean)
        self.scale.copy_((square - mean**2).clamp(min=1e-4).rsqrt())

    def limit(self, bandwidth: float) -> None:
        """Mutes the bands that the training audio does not cover, in which the model could learn nothing."""
        if bandwidth < self.bandwidth:
            self.bandwidth.fill_(bandwidth)
            self.scale[: self.size][self.upper_edges > bandwidth] = 0

    def normalise(self, features: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, features, self.scale)

    def silent(self, features: Tensor) -> Tensor:
        """True for frames of digital silence."""
        return features[..., : self.n_mels].amax(dim=-1) <= FLOOR_DB
