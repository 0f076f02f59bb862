"""The NUS20 baseline (Huang, Gupta and Li 2020): a CRNN on the CQT, joined to the song's pitch histogram."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from singlab.activations import ELU
from singlab.analysis.pitch import PitchTracker
from singlab.analysis.voicing import Voicing
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.limits import Bands, Few, Width
from singlab.registry import register
from tgcritic.assessment import CLASSES
from tgcritic.models.frontend import E2, CriticFrontend, LowestHz

HISTOGRAM_BINS = 120  # of 10 cents
POOLS = ((4, 2), (5, 3), (5, 3))  # time by frequency

Widths = tuple[Width, Width, Width]


def pitch_histogram(notes: np.ndarray) -> np.ndarray:
    """Voiced pitches around their median, folded into an octave and scaled from 0 to 1. Empty if there are none."""
    if not len(notes := notes[~np.isnan(notes)]):
        return np.zeros(0, np.float32)
    bins = np.rint((notes - np.median(notes)) * HISTOGRAM_BINS / 12).astype(int) % HISTOGRAM_BINS
    counts = np.bincount(bins, minlength=HISTOGRAM_BINS)
    return ((counts - counts.min()) / max(np.ptp(counts), 1)).astype(np.float32)


@register("cqt_pitch_histogram")
class HistogramFrontend(CriticFrontend):
    """TG-Critic's CQT, with the pitch histogram as the song's vector in place of its timbre."""

    def __init__(self, bins: Bands = 96, bins_per_octave: Few = 24, f_min: LowestHz = E2) -> None:
        super().__init__(bins, bins_per_octave, f_min, timbre=False)
        self.tracker = PitchTracker()
        self.timbre_mean, self.timbre_scale = torch.zeros(HISTOGRAM_BINS), torch.ones(HISTOGRAM_BINS)

    def song_vector(self, audio: Audio, voicing: Voicing) -> np.ndarray:
        return pitch_histogram(self.tracker.contour(audio))

    def fit(self, song_vectors: Sequence[np.ndarray]) -> None:
        """A histogram is used as it is."""


class CRNN(nn.Module):
    """(batch, frames, bins) → the GRU's last state."""

    def __init__(self, bins: int, widths: Sequence[int], size: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, width, pool in zip([1, *widths], widths, POOLS, strict=False):
            # Pooling before the ELU gives the same result, on far fewer values.
            conv = nn.Conv2d(inputs, width, (7, 3), padding=(3, 1))
            layers += [conv, nn.BatchNorm2d(width), nn.MaxPool2d(pool), ELU()]
            bins //= pool[1]
        if not bins:
            raise InputError("the CRNN's pooling needs at least 18 bins")
        self.convs, self.gru = nn.Sequential(*layers), nn.GRU(widths[-1] * bins, size, batch_first=True)

    def forward(self, cqt: Tensor) -> Tensor:
        if cqt.shape[1] < 100:
            raise InputError(f"the CRNN's pooling needs windows of at least 100 frames, not {cqt.shape[1]}")
        x = self.convs(cqt.unsqueeze(-1).permute(0, 3, 1, 2))
        return self.gru(x.permute(0, 2, 3, 1).flatten(2))[0][:, -1]


@register("nus20")
class NUS20(nn.Module):
    def __init__(self, bins: Bands = 96, widths: Widths = (32, 64, 128), size: Width = 200) -> None:
        super().__init__()
        self.crnn, self.head = CRNN(bins, widths, size), nn.Linear(size + HISTOGRAM_BINS, len(CLASSES))

    def forward(self, cqt: Tensor, histogram: Tensor) -> Tensor:
        return self.head(torch.cat([self.crnn(cqt), histogram], dim=1)).float()
