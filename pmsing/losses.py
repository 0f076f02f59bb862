"""P-Net's losses. They run in fp32, and padded or ignored frames never count."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.validation import checked

TINY = 1e-7  # keeps logarithms finite


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    """Each row's mean over its counted frames; 0 for a row with none."""
    return torch.where(counted, values, 0).sum(dim=1) / counted.sum(dim=1).clamp(min=1)


def cross_entropy(probabilities: Tensor, targets: Tensor, binary: bool = True) -> Tensor:
    """Eq. 3, per utterance: binary cross-entropy summed over the classes, or else categorical."""
    true = F.one_hot(targets.clamp(min=0), probabilities.shape[-1]).bool()
    likelihood = torch.where(true, probabilities, 1 - probabilities if binary else 1)
    return masked_mean(-likelihood.clamp(min=TINY).log().sum(dim=-1), targets >= 0)


def smoothing_loss(probabilities: Tensor, targets: Tensor, tau: float) -> Tensor:
    """Eq. 4, per utterance, as in MS-TCN and the authors' code.

    It is the squared step in log-probability, clamped at `tau`, with the previous frame held fixed.
    """
    log, counted = probabilities.clamp(min=TINY).log(), targets >= 0
    steps = (log[:, 1:] - log[:, :-1].detach()).square().clamp(max=tau)
    return masked_mean(steps.mean(dim=-1), counted[:, 1:] & counted[:, :-1])


@checked
class DetectionLoss(nn.Module):
    """Eq. 5: cross-entropy plus λ times the smoothing loss, one value per utterance."""

    def __init__(
        self,
        smoothing_weight: NonNegativeFloat = 0.15,
        tau: PositiveFloat = 16,
        cross_entropy: Literal["binary", "categorical"] = "binary",
    ) -> None:
        super().__init__()
        self.smoothing_weight, self.tau, self.binary = smoothing_weight, tau, cross_entropy == "binary"

    def forward(self, probabilities: Tensor, targets: Tensor) -> Tensor:
        probabilities = probabilities.float()
        loss = cross_entropy(probabilities, targets, self.binary)
        return loss + self.smoothing_weight * smoothing_loss(probabilities, targets, self.tau)
