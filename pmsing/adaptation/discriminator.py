"""AP-Net's singer discriminator (section 3.2). It serves the adaptation and is no part of the saved model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SingerDiscriminator(nn.Module):
    """For each frame of each embedding that it is shown, the logit that the source singer sang it."""

    def __init__(self, sizes: Sequence[int], hidden: int) -> None:
        super().__init__()
        self.judges = nn.ModuleList(
            nn.Sequential(nn.Linear(size, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 1)) for size in sizes
        )

    def forward(self, embeddings: Sequence[Tensor]) -> list[Tensor]:
        return [judge(frames)[:, 0].float() for judge, frames in zip(self.judges, embeddings, strict=True)]


def singer_loss(logits: Sequence[Tensor], source: bool, weights: Sequence[Tensor] | None = None) -> Tensor:
    """A term of Eq. 6 or 7: -log D if the frames should pass for the source's, or else -log(1 - D).

    With `weights`, which are relative, some frames count more than others.
    """
    losses = [F.softplus(-x if source else x) for x in logits]
    if weights is not None:
        losses = [loss * own / own.mean().clamp(min=1e-6) for loss, own in zip(losses, weights, strict=True)]
    return torch.stack([loss.mean() for loss in losses]).mean()
