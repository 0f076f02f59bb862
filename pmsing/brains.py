"""The Brain that trains a phonation model on labelled singing."""

from typing import Any

import speechbrain as sb
import torch
from torch import Tensor

from pmsing.data.batches import Batch
from pmsing.scoring import Predictions, count, decode_batch
from singlab.training.brain import BaseBrain


class DetectionBrain(BaseBrain):
    """Minimises `hparams.loss`, and picks the epoch with the best validation F-score by the paper's rule."""

    selection_key = "f_score"
    keys: Any

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self.modules.model(batch.features.to(self.device, non_blocking=True), batch.lengths)

    def compute_objectives(self, probabilities: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        with torch.autocast(self.device_type, enabled=False):
            losses = self.hparams.loss(probabilities, batch.targets.to(self.device, non_blocking=True))
        if stage != sb.Stage.TRAIN:
            self.losses += losses.tolist()
            self.predictions += decode_batch(self.modules.model, probabilities, batch)
        return losses.mean()

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.losses: list[float] = []
        self.predictions: Predictions = []

    def validation_scores(self) -> dict[str, float]:
        scores = count(self.predictions, "paper", self.keys.tolerance).scores()
        chosen = {name: scores[name] for name in ("f_score", "error_rate", "frame_accuracy")}
        return {"loss": sum(self.losses) / len(self.losses), **chosen}
