"""The Brains that train a critic, and a timbre encoder."""

from collections import defaultdict
from statistics import mean
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor
from torch.nn import functional as F

from singlab.training import team
from singlab.training.brain import BaseBrain
from tgcritic.features import Batch


class CriticBrain(BaseBrain):
    """Minimises each window's cross-entropy. Validation scores whole songs, as the test does."""

    selection_key = "accuracy"
    keys: Any

    @property
    def best_epoch(self) -> int:
        if self.keys.select_by == "loss":
            return min(self.history.epochs, key=lambda epoch: epoch["valid"]["loss"])["epoch"]
        return super().best_epoch

    def training_loss(self, batch: Batch) -> Tensor:
        """A network with more to learn than the class, as NUS21 has, gives its own `training_loss`."""
        if (own := getattr(self.modules.model.network, "training_loss", None)) is None:
            return super().training_loss(batch)
        inputs, vectors, labels = (part.to(self.device) for part in (batch.inputs, batch.timbre, batch.labels))
        return own(inputs, self.modules.model.frontend.normalise_timbre(vectors), labels)

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self.modules.model(batch.inputs.to(self.device, non_blocking=True), batch.timbre.to(self.device))

    def compute_objectives(self, logits: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        if stage != sb.Stage.TRAIN:
            self.windows += zip(batch.songs, batch.labels.tolist(), logits.softmax(dim=1).tolist(), strict=True)
        return F.cross_entropy(logits, batch.labels.to(self.device))

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.windows: list[tuple[int, int, list[float]]] = []

    def validation_scores(self) -> dict[str, float]:
        by_song = defaultdict(list)
        for song, label, probabilities in team.gathered(self.windows):
            by_song[song, label].append(probabilities)
        songs = torch.stack([torch.tensor(rows).mean(dim=0) for rows in by_song.values()])
        labels = torch.tensor([label for _, label in by_song])
        loss = F.nll_loss(songs.clamp(min=1e-9).log(), labels)
        return {"loss": float(loss), "accuracy": float((songs.argmax(dim=1) == labels).float().mean())}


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
        return self.modules.model.network(batch.flatten(0, 1).to(self.device)).unflatten(0, batch.shape[:2])

    def compute_objectives(self, embeddings: Tensor, batch: Tensor, stage: sb.Stage) -> Tensor:
        with torch.autocast(self.device_type, enabled=False):
            ahead = margins(embeddings[0], embeddings[1], self.keys.negatives)
        loss = (self.keys.margin - ahead).relu().sum(dim=1).mean()
        if stage != sb.Stage.TRAIN:
            self.figures.append((float(loss), float((ahead > 0).all(dim=1).float().mean())))
        return loss

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.figures: list[tuple[float, float]] = []

    def validation_scores(self) -> dict[str, float]:
        losses, accuracies = zip(*team.gathered(self.figures), strict=True)
        return {"loss": mean(losses), "accuracy": mean(accuracies)}
