"""AP-Net's Brain (section 3.2): the discriminator and the encoder take turns, and the decoder is frozen."""

import itertools
from collections.abc import Iterator, Sequence
from statistics import mean

import speechbrain as sb
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader

from pmsing.adaptation.discriminator import singer_loss
from pmsing.brains import DetectionBrain
from pmsing.data.batches import Batch

OUTPUT = "output"  # among a discriminator's inputs, the class probabilities; the others are the encoder's scales
# Per batch and input. Neighbouring frames say nearly the same, and on a CPU each new count would compile new kernels.
JUDGED_FRAMES = 1024


class AdaptationBrain(DetectionBrain):
    """An epoch is one pass over the source's batches, each beside a batch of the target that has no labels."""

    target_set: DataLoader
    source_before: float  # the P-Net's validation F-score
    views: Sequence[int | str]  # what the discriminator sees

    def init_optimizers(self) -> None:
        network = self.modules.model.network
        self.freeze(network)
        # The encoder's weights learn. Its BatchNorm statistics stay still, or training would normalise each
        # singer apart and hide a difference that the saved model, with its one set, must face.
        network.encoder.requires_grad_(True)
        self.optimizer = self.add_optimizer("optimizer", self.opt_class, network.encoder.parameters())
        self.discriminator_optimizer = self.add_optimizer(
            "discriminator_optimizer", self.hparams.discriminator_opt_class, self.modules.discriminator.parameters()
        )

    def _target_batches(self, epoch: int) -> Iterator[Batch]:
        """Endless, and in an order that depends on the epoch alone."""
        for repeat in itertools.count():
            self.target_set.batch_sampler.set_epoch(epoch * 1_000_000 + repeat)  # type: ignore[union-attr]
            yield from self.target_set

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        super().on_stage_start(stage, epoch)
        if stage == sb.Stage.TRAIN:
            self._target_stream = self._target_batches(epoch or 0)
            self._discriminator_losses: list[float] = []

    def _look(self, batch: Batch, decode: bool) -> tuple[list[Tensor], Tensor]:
        """The frames that the discriminator sees of a batch, and with `decode` its class probabilities."""
        model = self.modules.model
        embeddings, paddings = model.network.encode(*model.inputs(batch.features.to(self.device), batch.lengths))
        probabilities = model.network.decode(embeddings, paddings) if decode else embeddings[0].new_empty(0)
        seen = []
        for view in self.views:
            frames = (
                paddings[view].select(embeddings[view]) if isinstance(view, int) else paddings[0].select(probabilities)
            )
            frames = frames.index_select(
                0, torch.arange(JUDGED_FRAMES, device=frames.device) * len(frames) // JUDGED_FRAMES
            )
            # Normalised, or the encoder fools the discriminator by growing its output a hundredfold.
            seen.append(frames if view == OUTPUT else F.layer_norm(frames, frames.shape[1:]))
        return seen, probabilities

    def fit_batch(self, batch: Batch) -> Tensor:
        self.on_fit_batch_start(batch, True)
        judge = self.modules.discriminator
        with self.training_ctx:
            source, probabilities = self._look(batch, decode=True)
            target, _ = self._look(next(self._target_stream), decode=OUTPUT in self.views)
        for _ in range(self.keys.discriminator_steps):
            with self.training_ctx:  # Eq. 6
                verdicts = [judge([frames.detach() for frames in singer]) for singer in (source, target)]
                loss = singer_loss(verdicts[0], source=True) + singer_loss(verdicts[1], source=False)
            self._discriminator_losses.append(float(self.descend(loss, self.discriminator_optimizer)))
        self.train_figures = {"discriminator_loss": mean(self._discriminator_losses)}
        with self.training_ctx:  # Eq. 7, with the detection loss added
            confusion = singer_loss(judge(target), source=True)
            loss = self.keys.adversarial_weight * confusion + self.utterance_losses(probabilities, batch).mean()
        return self.descend(loss, self.optimizer)

    @property
    def best_epoch(self) -> int:
        """The latest epoch that keeps the source's validation F-score near the P-Net's, or else the best for it.

        The target has no labels to choose by, and the source's best epoch tends to be the least adapted one.
        """
        floor = self.source_before - self.keys.max_source_drop
        kept = [epoch["epoch"] for epoch in self.history.epochs if epoch["valid"][self.selection_key] >= floor]
        return kept[-1] if kept else super().best_epoch
