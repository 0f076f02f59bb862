"""The Brain that trains a critic."""

from collections import defaultdict
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor
from torch.nn import functional as F

from singlab.training import distributed
from singlab.training.brain import BaseBrain
from tgcritic.data.features import Batch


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
        inputs, vectors, labels = (part.to(self.device) for part in (batch.inputs, batch.song_vector, batch.labels))
        return own(inputs, self.modules.model.frontend.normalise(vectors), labels)

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self.modules.model(batch.inputs.to(self.device, non_blocking=True), batch.song_vector.to(self.device))

    def compute_objectives(self, logits: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        if stage != sb.Stage.TRAIN:
            self.windows += zip(batch.songs, batch.labels.tolist(), logits.softmax(dim=1).tolist(), strict=True)
        return F.cross_entropy(logits, batch.labels.to(self.device))

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.windows: list[tuple[int, int, list[float]]] = []

    def validation_scores(self) -> dict[str, float]:
        by_song = defaultdict(list)
        for song, label, probabilities in distributed.gathered(self.windows):
            by_song[song, label].append(probabilities)
        songs = torch.stack([torch.tensor(rows).mean(dim=0) for rows in by_song.values()])
        labels = torch.tensor([label for _, label in by_song])
        loss = F.nll_loss(songs.clamp(min=1e-9).log(), labels)
        return {"loss": float(loss), "accuracy": float((songs.argmax(dim=1) == labels).float().mean())}
