"""The Brains that train a phonation model on labelled singing."""

from statistics import fmean
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from pmsing.data.batches import Batch
from pmsing.scoring import Predictions, count, decode_batch
from singlab.device import to_device
from singlab.segments import runs
from singlab.training import distributed
from singlab.training.brain import BaseBrain


class DetectionBrain(BaseBrain):
    """Minimises `hparams.loss`, and picks the epoch with the best validation F-score by the paper's rule.

    A batch has `features` (batch, frames, size), `lengths` in frames, `targets` (batch, frames) and `utterances`.
    `compute_forward` gives the class probabilities (batch, frames, classes), where class 0 is rest.
    """

    selection_key = "f_score"
    keys: Any

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self.modules.model(to_device(batch.features, self.device), batch.lengths)

    def utterance_losses(self, probabilities: Tensor, batch: Batch) -> Tensor:
        with torch.autocast(self.device_type, enabled=False):
            targets = to_device(batch.targets, self.device)
            return self.hparams.loss(probabilities[:, : targets.shape[1]], targets)

    def compute_objectives(self, probabilities: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        self.scored = probabilities if stage != sb.Stage.TRAIN else None
        return self.utterance_losses(probabilities, batch).mean()

    def record(self, outputs: Tensor, batch: Batch, loss: float) -> None:
        self.losses += [loss] * len(batch.utterances)
        self.predictions += decode_batch(self.modules.model, outputs, batch)

    def predict(self, test_set: DataLoader) -> Predictions:
        """The segments that the test stage finds, in order of id."""
        self.test(test_set)
        return sorted(self.predictions, key=lambda pair: pair[0].id)

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        self.losses: list[float] = []
        self.predictions: Predictions = []

    def validation_scores(self) -> dict[str, float]:
        scores = count(
            distributed.gathered(self.predictions), self.modules.model.modes, "paper", self.keys.tolerance
        ).scores()
        chosen = {name: scores[name] for name in ("f_score", "error_rate", "frame_accuracy")}
        return {"loss": fmean(distributed.gathered(self.losses)), **chosen}


class VowelBrain(DetectionBrain):
    """VD-RANN's classifier learns from the true segments, and is scored on the detected ones."""

    def _on_true_segments(self, batch: Batch) -> Tensor:
        spans = [[(start, end) for start, end, index in runs(row) if index > 0] for row in batch.targets.numpy()]
        model = self.modules.model
        probabilities = model.network(*model.inputs(to_device(batch.features, self.device), batch.lengths), spans)
        return probabilities if any(spans) else probabilities.requires_grad_()  # a batch may be all rest

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        return self._on_true_segments(batch) if stage == sb.Stage.TRAIN else super().compute_forward(batch, stage)

    def utterance_losses(self, probabilities: Tensor, batch: Batch) -> Tensor:
        return super().utterance_losses(
            probabilities if self.modules.training else self._on_true_segments(batch), batch
        )
