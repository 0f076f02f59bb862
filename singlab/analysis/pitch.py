"""Pitch, from the spectra that a front end needs anyway."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.analysis.autocorrelation import RATE, Autocorrelation, frequencies
from singlab.analysis.framing import frame_by_frame
from singlab.io.audio import Audio

WINDOW = 768
LOWEST, HIGHEST = 70, 1400  # Hz
OCTAVE_COST = 0.12  # a periodic sound also repeats after two periods, so the shorter one is favoured
VOICED = 0.45  # the strength from which a frame counts as having a pitch
RANGE_DB = 30  # below a recording's loud voiced frames, a pitch is taken for the background's


def midi_of(hz: np.ndarray) -> np.ndarray:
    return 69 + 12 * np.log2(hz / 440)


def hz_of(midi: np.ndarray) -> np.ndarray:
    return 440 * 2 ** ((midi - 69) / 12)


def moving_mean(values: Tensor, reach: int, dim: int = 0) -> Tensor:
    """Over the values within `reach` along `dim`, with zeros beyond the ends. Pooling layers take 5 times as long."""
    padded, size = F.pad(values, (0, 0) * (values.ndim - 1 - dim) + (reach, reach)), values.shape[dim]
    total = padded.narrow(dim, 0, size) + padded.narrow(dim, 1, size)
    for shift in range(2, 2 * reach + 1):
        total += padded.narrow(dim, shift, size)
    return total.div_(2 * reach + 1)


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
        return F.pad(waveform, (before, WINDOW - 1 - before)).unfold(0, WINDOW, hop)

    def power(self, frames: Tensor) -> Tensor:
        return self.correlation.power(frames)

    def forward(self, power: Tensor, reach: int = 0) -> tuple[Tensor, Tensor]:
        """Each frame's pitch in Hz, and its strength, which is near 1 for a periodic sound and 0 for noise.

        The frames within `reach` have a say in which peak is picked, which prevents most errors of an octave.
        """
        r = self.correlation(power)[:, self.lags]
        rise, fall = r[:, 1:-1] - r[:, :-2], r[:, 1:-1] - r[:, 2:]
        shift = ((rise - fall) / (2 * (rise + fall)).clamp(min=1e-6)).clamp(-0.5, 0.5)  # a parabola's vertex
        height = torch.addcmul(r[:, 1:-1], rise - fall, shift, value=0.25) * (torch.minimum(rise, fall) > 0)
        capped = height.clamp(max=1)
        if reach:
            nearby = torch.maximum(capped, F.pad(torch.maximum(capped[:, :-2], capped[:, 2:]), (1, 1)))
            # The octave's cost is a constant here, so that it still holds where noise has lowered every peak.
            merit = (capped + moving_mean(nearby, reach)) / 2 + self.bias - 2 * (height == 0)
        else:
            merit = capped * self.bias
        best = merit.argmax(dim=1, keepdim=True)
        lag = best + self.lags.start + 1 + shift.gather(1, best)
        return RATE / lag[:, 0], height.gather(1, best)[:, 0].clamp(0, 1)

    def contour(self, audio: Audio, hop: int = RATE // 100) -> np.ndarray:
        """A MIDI note number per frame, or NaN where the frame is unvoiced or faint."""

        @torch.no_grad()
        def of_chunk(samples: np.ndarray) -> np.ndarray:
            power = self.power(self.frames(torch.from_numpy(samples).to(self.bias.device), hop))
            return torch.stack([*self(power), power.sum(dim=1)]).cpu().numpy()

        hz, strength, level = frame_by_frame(audio, of_chunk, hop, context=-(-WINDOW // hop))
        if (voiced := strength > VOICED).any():
            voiced &= level > np.percentile(level[voiced], 90) * 10 ** (-RANGE_DB / 10)
        return np.where(voiced, midi_of(hz), np.nan)
