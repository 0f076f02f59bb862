"""AP-Net's Brain (section 3.2): the discriminator and the encoder take turns, and the decoder is frozen."""

import itertools
from collections.abc import Iterator, Sequence
from statistics import mean

import speechbrain as sb
import torch
from torch import Tensor, nn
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

    def compiled_modules(self) -> list[nn.Module]:
        network = self.modules.model.network
        return [network.encoder, *getattr(network, "blocks", [])]

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """In training it also leaves what the discriminator sees in `source_frames` and `target_frames`."""
        if stage != sb.Stage.TRAIN:
            return super().compute_forward(batch, stage)
        self.source_frames, probabilities = self._look(batch, decode=True)
        self.target_frames, _ = self._look(next(self._target_stream), decode=OUTPUT in self.views)
        return probabilities

    def discriminator_loss(self) -> Tensor:
        """Eq. 6."""
        source, target = (
            self.modules.discriminator([frames.detach() for frames in singer])
            for singer in (self.source_frames, self.target_frames)
        )
        return singer_loss(source, source=True) + singer_loss(target, source=False)

    def compute_objectives(self, probabilities: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        """Eq. 7, with the detection loss added: the target should pass for the source."""
        if stage != sb.Stage.TRAIN:
            return super().compute_objectives(probabilities, batch, stage)
        confusion = singer_loss(self.modules.discriminator(self.target_frames), source=True)
        return self.keys.adversarial_weight * confusion + super().compute_objectives(probabilities, batch, stage)

    def after_forward(self) -> None:
        """The discriminator takes its steps on every batch, before the encoder's loss is computed."""
        for _ in range(self.keys.discriminator_steps):
            with self.training_ctx:
                loss = self.discriminator_loss()
            self._discriminator_losses.append(float(self.backward(loss, self.discriminator_optimizer)))
            self.step_with(self.discriminator_optimizer)
        self.train_figures = {"discriminator_loss": mean(self._discriminator_losses)}

    @property
    def best_epoch(self) -> int:
        """The latest epoch that keeps the source's validation F-score near the P-Net's, or else the best for it.

        The target has no labels to choose by, and the source's best epoch tends to be the least adapted one.
        """
        floor = self.source_before - self.keys.max_source_drop
        kept = [epoch["epoch"] for epoch in self.history.epochs if epoch["valid"][self.selection_key] >= floor]
        return kept[-1] if kept else super().best_epoch
