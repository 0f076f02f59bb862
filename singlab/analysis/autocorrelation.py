"""Boersma's (1993) normalised autocorrelation, on which both the pitch and the voicing rest."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

RATE, N_FFT = 16_000, 1024
TINY = 1e-19


def frequencies() -> Tensor:
    """Of a spectrum's bins, in Hz."""
    return torch.fft.rfftfreq(N_FFT, 1 / RATE)


def band_masks(edges: Sequence[float]) -> Tensor:
    """(bins, bands): 1 where a bin lies from one edge, in Hz, up to the next."""
    hz, limits = frequencies()[:, None], torch.tensor(edges)
    return ((hz >= limits[:-1]) & (hz < limits[1:])).float()


def power_of(spectrum: Tensor) -> Tensor:
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


class Autocorrelation(nn.Module):
    """Of frames of `size` samples, whose spectra are weighted by `band`, up to the lag `longest`.

    With `of_magnitudes` the powers' roots are correlated, so that one harmonic on a formant cannot outvote the rest.
    """

    window: Tensor
    band: Tensor
    taper: Tensor

    def __init__(self, size: int, band: Tensor, longest: int, of_magnitudes: bool) -> None:
        super().__init__()
        self.of_magnitudes, window = of_magnitudes, torch.hann_window(size)
        own = torch.fft.irfft(torch.fft.rfft(window, N_FFT).abs() ** (1 if of_magnitudes else 2))[:longest]
        for name, value in {"window": window / window.sum(), "band": band, "taper": own[0] / own}.items():
            self.register_buffer(name, value, persistent=False)

    @property
    def full_scale(self) -> Tensor:
        """The summed power of a signal whose RMS is 1."""
        return N_FFT / 2 * self.window.square().sum()

    def spectrum(self, frames: Tensor) -> Tensor:
        """(frames, size) → (frames, bins), complex."""
        return torch.fft.rfft((frames - frames.mean(dim=1, keepdim=True)).mul_(self.window), N_FFT)

    def power(self, frames: Tensor) -> Tensor:
        return power_of(self.spectrum(frames))

    def forward(self, power: Tensor) -> Tensor:
        """(frames, bins) → (frames, lags): 1 at lag 0, and near 1 at a periodic sound's period."""
        correlation = torch.fft.irfft(power.sqrt().mul_(self.band) if self.of_magnitudes else power * self.band)
        return correlation[:, : len(self.taper)] * self.taper / correlation[:, :1].clamp(min=TINY)
