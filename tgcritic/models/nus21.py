"""The NUS21 baseline (Li, Gupta and Li 2021), reconstructed: two CRNNs, one of which learns from detuned copies."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.limits import Bands, Few, Width
from singlab.registry import register
from tgcritic.assessment import CLASSES
from tgcritic.models.nus20 import CRNN, HISTOGRAM_BINS, Widths

SHORTEST_NOTE = 7  # frames


def detune(cqt: Tensor, histogram: Tensor, bins: int, histogram_bins: int) -> tuple[Tensor, Tensor]:
    """Copies in which a third of the notes go up by `bins` and a third down. A note starts where the CQT changes most.

    The histogram is the one that such copies have on average.
    """
    change = F.pad((cqt[:, 2:] - cqt[:, :-2]).abs().mean(dim=2), (1, 1))
    local_peak = F.max_pool1d(change, 2 * SHORTEST_NOTE - 1, 1, SHORTEST_NOTE - 1)
    note = ((change == local_peak) & (change > change.mean(dim=1, keepdim=True))).cumsum(dim=1)
    shift = bins * torch.randint_like(note, -1, 2).gather(1, note)
    source = (torch.arange(cqt.shape[2], device=cqt.device) - shift[..., None]).clamp(0, cqt.shape[2] - 1)
    mixed = histogram + histogram.roll(histogram_bins, 1) + histogram.roll(-histogram_bins, 1)
    mixed = mixed - mixed.amin(dim=1, keepdim=True)
    return cqt.gather(2, source), mixed / mixed.amax(dim=1, keepdim=True).clamp(min=1e-6)


@register("nus21")
class NUS21(nn.Module):
    """The pitch head sees one CRNN and the histogram. The overall head, which gives the result, sees both CRNNs."""

    def __init__(
        self,
        bins: Bands = 96,
        bins_per_octave: Few = 24,
        widths: Widths = (32, 64, 128),
        size: Width = 200,
        detuning_cents: NonNegativeFloat = 150,
        pitch_weight: NonNegativeFloat = 1,
    ) -> None:
        super().__init__()
        self.shifts = round(detuning_cents / 1200 * bins_per_octave), round(detuning_cents / 1200 * HISTOGRAM_BINS)
        self.pitch_weight = pitch_weight
        self.pitch, self.overall = CRNN(bins, widths, size), CRNN(bins, widths, size)
        self.pitch_head = nn.Linear(size + HISTOGRAM_BINS, len(CLASSES))
        self.head = nn.Linear(2 * size + HISTOGRAM_BINS, len(CLASSES))

    def _classify(self, cqt: Tensor, pitch: Tensor) -> Tensor:
        return self.head(torch.cat([self.overall(cqt), pitch], dim=1)).float()

    def forward(self, cqt: Tensor, histogram: Tensor) -> Tensor:
        return self._classify(cqt, torch.cat([self.pitch(cqt), histogram], dim=1))

    def training_loss(self, cqt: Tensor, histogram: Tensor, labels: Tensor) -> Tensor:
        """Both heads learn the songs' classes. The pitch head also learns that detuned Awesome singing is Inferior."""
        count = (len(labels) + 2) // 3 * any(self.shifts)  # fixed, so that every batch has the same shape
        best = labels.argsort(stable=True)[:count]
        copies, histograms = detune(cqt[best], histogram[best], *self.shifts) if count else (cqt[:0], histogram[:0])
        pitch = torch.cat([self.pitch(torch.cat([cqt, copies])), torch.cat([histogram, histograms])], dim=1)
        targets = torch.cat([labels, torch.where(labels[best] == CLASSES.index("A"), CLASSES.index("I"), -100)])
        overall = F.cross_entropy(self._classify(cqt, pitch[: len(cqt)]), labels)
        return overall + self.pitch_weight * F.cross_entropy(self.pitch_head(pitch).float(), targets)
