"""The Brain that trains a critic."""

from collections import defaultdict
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor
from torch.nn import functional as F

from singlab.device import to_device
from singlab.training import distributed
from singlab.training.brain import BaseBrain
from tgcritic.data.windows import Batch


class CriticBrain(BaseBrain):
    """Minimises `hparams.loss`, by default each window's cross-entropy. Validation scores whole songs.

    A batch has `inputs`, which are CQT windows or in the second step their embeddings, `song_vector` and `labels`.
    `compute_forward` gives the logits (batch, 3) of A, M and I.
    """

    keys: Any

    @property
    def selection_key(self) -> str:  # type: ignore[override]
        return self.keys.select_by

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        model = self.modules.model
        inputs, vectors = to_device(batch.inputs, self.device), to_device(batch.song_vector, self.device)
        if stage == sb.Stage.TRAIN and hasattr(model.network, "training_loss"):
            # A network with more to learn than the class, as NUS21 has, gives its loss in place of logits.
            return model.network.training_loss(
                inputs, model.frontend.normalise(vectors), to_device(batch.labels, self.device)
            )
        return model(inputs, vectors)

    def compute_objectives(self, logits: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        if logits.ndim == 0:
            return logits
        self.scored = logits if stage != sb.Stage.TRAIN else None
        loss = getattr(self.hparams, "loss", None) or F.cross_entropy
        return loss(logits, to_device(batch.labels, self.device)).mean()

    def record(self, outputs: Tensor, batch: Batch, loss: float) -> None:
        self.windows += zip(batch.songs, batch.labels.tolist(), outputs.softmax(dim=1).tolist(), strict=True)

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
