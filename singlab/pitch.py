"""Pitch by Boersma's (1993) normalised autocorrelation, from the spectra that a front end needs anyway."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.audio import Audio
from singlab.chunks import overlapping

RATE, WINDOW, N_FFT = 16_000, 768, 1024
LOWEST, HIGHEST = 70, 1400  # Hz
OCTAVE_COST = 0.12  # a periodic sound also repeats after two periods, so the shorter one is favoured
VOICED = 0.45  # the strength from which a frame counts as having a pitch
RANGE_DB = 30  # below a recording's loud voiced frames, a pitch is taken for the background's
TINY = 1e-12


class PitchTracker(nn.Module):
    """The correlation is of magnitudes and not powers, so that one harmonic on a formant cannot outvote the rest."""

    window: Tensor
    band: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        window, hz = torch.hann_window(WINDOW), torch.fft.rfftfreq(N_FFT, 1 / RATE)
        self.lags = slice(RATE // HIGHEST - 1, RATE // LOWEST + 2)
        taper = torch.fft.irfft(torch.fft.rfft(window, N_FFT).abs())
        band = ((hz - 30) / 120).clamp(0, 1) * torch.cos((hz / 4000).clamp(max=1) * torch.pi / 2) ** 2
        lags = torch.arange(self.lags.start + 1, self.lags.stop - 1)
        buffers = {"window": window / window.sum(), "band": band, "weights": taper[0] / taper[self.lags]}
        for name, value in (buffers | {"bias": 1 - OCTAVE_COST * (lags / lags[0]).log2()}).items():
            self.register_buffer(name, value, persistent=False)

    def frames(self, waveform: Tensor, hop: int) -> Tensor:
        """(samples,) → (frames, WINDOW), where frame t is centred on (t + ½)·hop."""
        before = (WINDOW - hop) // 2
        return F.pad(waveform, (before, -len(waveform) % hop + WINDOW - hop - before)).unfold(0, WINDOW, hop)

    def power(self, frames: Tensor) -> Tensor:
        spectrum = torch.fft.rfft((frames - frames.mean(dim=1, keepdim=True)).mul_(self.window), N_FFT)
        return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's pitch in Hz, and its strength, which is near 1 for a periodic sound and 0 for noise."""
        correlation = torch.fft.irfft(power.sqrt().mul_(self.band))
        r = correlation[:, self.lags] * self.weights / correlation[:, :1].clamp(min=TINY)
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
            frames = self.frames(torch.from_numpy(chunk.data).to(self.window.device), hop)
            power = self.power(frames[chunk.start // hop : -(-chunk.end // hop)])
            parts.append(torch.stack([*self(power), power.sum(dim=1)]).cpu().numpy())
        hz, strength, level = np.concatenate(parts, axis=1)
        if (voiced := strength > VOICED).any():
            voiced &= level > np.percentile(level[voiced], 90) * 10 ** (-RANGE_DB / 10)
        return np.where(voiced, 69 + 12 * np.log2(hz / 440), np.nan)
