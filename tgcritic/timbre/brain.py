"""The Brain that trains a timbre encoder."""

from statistics import mean
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor
from torch.nn import functional as F

from singlab.device import to_device
from singlab.training import distributed
from singlab.training.brain import BaseBrain


def margins(anchors: Tensor, positives: Tensor, negatives: int) -> Tensor:
    """(singers, negatives): by how much each anchor is more like its own singer than like the following ones."""
    similarity = F.normalize(anchors.float(), dim=1) @ F.normalize(positives.float(), dim=1).T
    rows = torch.arange(len(anchors), device=anchors.device)[:, None]
    others = (rows + 1 + torch.arange(min(negatives, len(anchors) - 1), device=anchors.device)) % len(anchors)
    return similarity.diagonal()[:, None] - similarity.gather(1, others)


class TimbreBrain(BaseBrain):
    """CROSS's hinge loss on cosine similarity. A batch is (2, singers, frames, mels): two windows of each singer."""

    selection_key = "accuracy"  # of an anchor being nearest to its own singer
    keys: Any

    def compute_forward(self, batch: Tensor, stage: sb.Stage) -> Tensor:
        windows = to_device(batch, self.device).flatten(0, 1)
        return self.modules.model.network(windows).unflatten(0, batch.shape[:2])

    def compute_objectives(self, embeddings: Tensor, batch: Tensor, stage: sb.Stage) -> Tensor:
        with torch.autocast(self.device_type, enabled=False):
            ahead = margins(embeddings[0], embeddings[1], self.keys.negatives)
        self.scored = embeddings if stage != sb.Stage.TRAIN else None
        return (self.keys.margin - ahead).relu().sum(dim=1).mean()

    def record(self, outputs: Tensor, batch: Tensor, loss: float) -> None:
        ahead = margins(outputs[0], outputs[1], self.keys.negatives)
        self.figures.append((loss, float((ahead > 0).all(dim=1).float().mean())))

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.figures: list[tuple[float, float]] = []

    def validation_scores(self) -> dict[str, float]:
        losses, accuracies = zip(*distributed.gathered(self.figures), strict=True)
        return {"loss": mean(losses), "accuracy": mean(accuracies)}
