"""Features of the voice source: harmonics and the noise between them, read at the pitch and relative to the level."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmsing.models.frontend import Frontend, in_blocks
from pmsing.models.mel import CONTEXT, mel_filters
from singlab.analysis.autocorrelation import N_FFT, RATE
from singlab.analysis.pitch import WINDOW, PitchTracker
from singlab.errors import InputError
from singlab.limits import Bands, Few, Milliseconds
from singlab.registry import register

BANDS_HZ = (0, 500, 1000, 1500, 2200, 3000, 4000, 5500, 7000)  # periodicity is measured between these
NEARBY_SECONDS = (0.2, 1.2)  # a frame's level is compared with the loudest within these
DEPTH_DB = 70.0  # below a frame's level, where every spectrum is cut off
SILENCE = 1e-14  # a frame's power; 16-bit noise is 40 dB above it


@register("voice_source")
class VoiceSource(Frontend):
    """No feature depends on the gain. The last one marks digital silence."""

    filters: Tensor
    bands: Tensor
    turns: Tensor
    multiples: Tensor

    def __init__(self, n_mels: Bands = 32, harmonics: Few = 8, hop_ms: Milliseconds = 20) -> None:
        hop, (filters, upper_edges) = round(RATE * hop_ms / 1000), mel_filters(RATE, N_FFT, n_mels, 40, BANDS_HZ[-1])
        if not WINDOW / CONTEXT <= hop <= WINDOW:
            raise InputError(f"hop_ms must be from {1000 * WINDOW / CONTEXT / RATE:g} to {1000 * WINDOW / RATE:g}")
        reaches = [round(seconds / (hop / RATE)) for seconds in NEARBY_SECONDS]
        size = n_mels + 2 * harmonics + len(BANDS_HZ) - 1 + len(reaches) + 5
        super().__init__(RATE, hop, size, max(reaches) + CONTEXT, BANDS_HZ[-1], upper_edges)
        self.tracker, self.reaches, self.n_mels = PitchTracker(), reaches, n_mels
        self.register_buffer("filters", filters, persistent=False)
        bins, edges = torch.arange(len(self.filters)), torch.tensor(BANDS_HZ) * N_FFT / RATE
        bands = ((bins[:, None] >= edges[:-1]) & (bins[:, None] < edges[1:])).float()
        self.register_buffer("bands", bands / bands.sum(dim=0), persistent=False)
        self.register_buffer("turns", 2 * torch.pi * bins * RATE / N_FFT, persistent=False)
        self.register_buffer("multiples", torch.arange(1, 2 * harmonics + 1) / 2 * N_FFT / RATE, persistent=False)
        self.of_the_voice = slice(self.size - len(self.reaches) - 3)  # the rest follow the phrasing

    def frame_by_frame(self, power: Tensor, hz: Tensor, strength: Tensor) -> Tensor:
        """The spectral features, then the pitch's strength, the pitch in octaves and the level in dB."""
        power = power[:, : len(self.filters)]
        total = power[:, 3:].sum(dim=1, keepdim=True).clamp(min=SILENCE)  # less the rumble
        power = (power / total).add_(10 ** (-DEPTH_DB / 10))
        # Each harmonic and each gap between two, over three bins so that a small error in the pitch does not count.
        places = (hz[:, None] * self.multiples).round().long().clamp(1, power.shape[1] - 2)
        partials = power.gather(1, places - 1) + power.gather(1, places) + power.gather(1, places + 1)
        magnitude = power.sqrt()
        periodicity = (self.turns / hz[:, None]).cos_().mul_(magnitude) @ self.bands / (magnitude @ self.bands)
        levels = 10 * torch.cat([power @ self.filters, partials], dim=1).log10()
        return torch.cat([levels, periodicity, strength[:, None], hz[:, None].log2(), 10 * total.log10()], dim=1)

    def forward(self, waveform: Tensor) -> Tensor:
        blocks = in_blocks(self.tracker.frames(waveform, self.hop_samples))
        powers = map(self.tracker.power, blocks)
        return self.in_time(torch.cat([self.frame_by_frame(power, *self.tracker(power)) for power in powers]))

    def in_time(self, features: Tensor) -> Tensor:
        """Replaces the level with what follows from the frames around."""
        octaves, level = features[:, -2], features[:, -1]
        loudest = [F.max_pool1d(level[None], 2 * reach + 1, 1, reach)[0] for reach in self.reaches]
        glide = octaves.diff(prepend=octaves[:1]).abs() + octaves.diff(append=octaves[-1:]).abs()
        change = level.diff(prepend=level[:1]).clamp(-15, 15)
        in_time = [*((level - peak).clamp(min=-50) for peak in loudest), change, glide.clamp(max=0.2)]
        silent = level <= 10 * torch.tensor(2 * SILENCE).log10()
        return torch.cat([features[:, :-1], torch.stack([*in_time, silent.float()], dim=1)], dim=1)

    def normalise(self, features: Tensor) -> Tensor:
        """Bounded, so that a feature that never varied in training cannot swamp the rest."""
        return super().normalise(features).clamp(-5, 5)

    def silent(self, features: Tensor) -> Tensor:
        return features[..., -1] > 0

    def picture(self, features: np.ndarray) -> np.ndarray:
        return features[:, : self.n_mels]
