"""Pitch, from the spectra that a front end needs anyway."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.analysis.autocorrelation import RATE, Autocorrelation, frequencies
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping

WINDOW = 768
LOWEST, HIGHEST = 70, 1400  # Hz
OCTAVE_COST = 0.12  # a periodic sound also repeats after two periods, so the shorter one is favoured
VOICED = 0.45  # the strength from which a frame counts as having a pitch
RANGE_DB = 30  # below a recording's loud voiced frames, a pitch is taken for the background's


class PitchTracker(nn.Module):
    """Picks the best peak of the autocorrelation."""

    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.lags, hz = slice(RATE // HIGHEST - 1, RATE // LOWEST + 2), frequencies()
        band = ((hz - 30) / 120).clamp(0, 1) * torch.cos((hz / 4000).clamp(max=1) * torch.pi / 2) ** 2
        self.correlation = Autocorrelation(WINDOW, band, self.lags.stop, of_magnitudes=True)
        lags = torch.arange(self.lags.start + 1, self.lags.stop - 1)
        self.register_buffer("bias", 1 - OCTAVE_COST * (lags / lags[0]).log2(), persistent=False)

    def frames(self, waveform: Tensor, hop: int) -> Tensor:
        """(samples,) → (frames, WINDOW), where frame t is centred on (t + ½)·hop."""
        before = (WINDOW - hop) // 2
        return F.pad(waveform, (before, -len(waveform) % hop + WINDOW - hop - before)).unfold(0, WINDOW, hop)

    def power(self, frames: Tensor) -> Tensor:
        return self.correlation.power(frames)

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's pitch in Hz, and its strength, which is near 1 for a periodic sound and 0 for noise."""
        r = self.correlation(power)[:, self.lags]
        rise, fall = r[:, 1:-1] - r[:, :-2], r[:, 1:-1] - r[:, 2:]
        shift = ((rise - fall) / (2 * (rise + fall)).clamp(min=1e-6)).clamp(-0.5, 0.5)  # a parabola's vertex
        height = torch.addcmul(r[:, 1:-1], rise - fall, shift, value=0.25) * (torch.minimum(rise, fall) > 0)
        best = (height.clamp(max=1) * self.bias).argmax(dim=1, keepdim=True)
        lag = best + self.lags.start + 1 + shift.gather(1, best)
        return RATE / lag[:, 0], height.gather(1, best)[:, 0].clamp(0, 1)

    @torch.no_grad()
    def contour(self, audio: Audio, hop: int = RATE // 100) -> np.ndarray:
        """A MIDI note number per frame, or NaN where the frame is unvoiced or faint."""
        parts = []
        for chunk in overlapping(audio.blocks(RATE), 512 * hop, WINDOW + -WINDOW % hop):
            frames = self.frames(torch.from_numpy(chunk.data).to(self.bias.device), hop)
            power = self.power(frames[chunk.start // hop : -(-chunk.end // hop)])
            parts.append(torch.stack([*self(power), power.sum(dim=1)]).cpu().numpy())
        hz, strength, level = np.concatenate(parts, axis=1)
        if (voiced := strength > VOICED).any():
            voiced &= level > np.percentile(level[voiced], 90) * 10 ** (-RANGE_DB / 10)
        return np.where(voiced, 69 + 12 * np.log2(hz / 440), np.nan)
