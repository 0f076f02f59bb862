"""The classic measures of a voice, frame by frame: its harmonics' levels, CPP and HNR."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.analysis.autocorrelation import N_FFT, RATE, TINY, frequencies
from singlab.analysis.pitch import WINDOW, moving_mean

CEPSTRUM_BINS = 5000 * N_FFT // RATE  # up to 5 kHz, as in Praat
CYCLE = RATE // 75  # the samples that are compared with those a period later
TAPS = 9  # whole lags on either side of the period, from which the ones between are interpolated


def harmonic_levels(power: Tensor, hz: Tensor, count: int) -> Tensor:
    """(frames, count) in dB: the strongest bin within a tenth of the pitch of each harmonic's place."""
    multiples = torch.arange(1, count + 1, device=hz.device)[:, None] + torch.linspace(-0.1, 0.1, 9, device=hz.device)
    places = (hz[:, None] * multiples.flatten() * (N_FFT / RATE)).round().long().clamp(max=power.shape[1] - 1)
    return 10 * (power.gather(1, places).unflatten(1, (count, -1)).amax(dim=2) + TINY).log10()


class CepstralPeak(nn.Module):
    """Cepstral peak prominence (Hillenbrand et al. 1994): how far, in dB, the cepstrum's peak at the pitch period
    rises over the straight line through the cepstrum. It is high where harmonics stand clear of the noise.
    """

    emphasis: Tensor
    line: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.rate = 2 * CEPSTRUM_BINS * RATE / N_FFT  # of the quefrencies
        self.fitted = slice(round(self.rate / 1000), CEPSTRUM_BINS)
        places = torch.arange(self.fitted.start, self.fitted.stop, dtype=torch.float64)
        line = torch.linalg.pinv(torch.stack([torch.ones_like(places), places], dim=1)).T
        self.register_buffer("line", line.float(), persistent=False)
        self.register_buffer("emphasis", frequencies()[: CEPSTRUM_BINS + 1].square() + 50**2, persistent=False)

    def forward(self, power: Tensor, hz: Tensor) -> Tensor:
        """(frames, bins) and each frame's pitch → (frames,)."""
        power = power[:, : CEPSTRUM_BINS + 1] * self.emphasis
        spectrum = (power + 1e-9 * power.mean(dim=1, keepdim=True) + TINY).log()
        cepstrum = torch.fft.irfft(spectrum)[:, : CEPSTRUM_BINS + 1].square()
        cepstrum = moving_mean(cepstrum, 2, dim=1)  # over 0.5 ms
        decibels = 10 * (cepstrum + 1e-9).log10()
        period = self.rate / hz
        near = period.round().long()[:, None] + torch.arange(-2, 3, device=hz.device)
        offset, slope = (decibels[:, self.fitted] @ self.line).T
        return decibels.gather(1, near).amax(dim=1) - (offset + slope * period)


def _sliding_products(long: Tensor, short: Tensor) -> Tensor:
    """Row by row, the dot product of `short` with each stretch of `long`."""
    if torch.compiler.is_exporting():  # the convolution is 8 times as fast, but a graph must fix its number of groups
        return (long.unfold(1, short.shape[1], 1) @ short[..., None])[..., 0]
    return F.conv1d(long[None], short[:, None], groups=len(short))[0]


class Harmonicity(nn.Module):
    """The harmonics-to-noise ratio in dB, from the correlation r of 13 ms with what follows a period later.

    It is 10·log₁₀(r / (1 − r)) (Boersma 1993). So short a stretch keeps vibrato from counting as noise.
    """

    between: Tensor

    def __init__(self) -> None:
        super().__init__()
        distance = torch.arange(-TAPS, TAPS + 1)[:, None] - torch.linspace(-2, 2, 129)
        taper = torch.special.i0(7 * (1 - (distance / (TAPS + 2.01)) ** 2).sqrt())
        between = distance.sinc() * taper
        self.register_buffer("between", between / between.sum(dim=0), persistent=False)

    def forward(self, frames: Tensor, hz: Tensor) -> Tensor:
        """(frames, WINDOW) and each frame's pitch → (frames,)."""
        period = (RATE / hz).round().long()[:, None]
        frames, first = frames - frames.mean(dim=1, keepdim=True), (WINDOW - CYCLE - period) // 2
        places = first + torch.arange(CYCLE + 2 * TAPS, device=hz.device)
        early, late = frames.gather(1, places[:, :CYCLE]), frames.gather(1, places + (period - TAPS))
        products = _sliding_products(late, early)
        energies = F.pad(late.square().cumsum(dim=1), (1, 0))
        energies = (energies[:, CYCLE:] - energies[:, :-CYCLE]) * early.square().sum(dim=1, keepdim=True)
        r = ((products / energies.clamp(min=1e-30).sqrt()) @ self.between).amax(dim=1).clamp(0.01, 1 - 1e-5)
        return 10 * (r / (1 - r)).log10()
