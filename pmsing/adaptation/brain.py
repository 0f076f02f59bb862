"""AP-Net's Brain (section 3.2): the discriminator and the encoder take turns, and the decoder is frozen."""

import itertools
from collections.abc import Iterator, Sequence

import speechbrain as sb
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from pmsing.adaptation.discriminator import singer_loss
from pmsing.brains import DetectionBrain
from pmsing.data.batches import Batch
from singlab.device import to_device
from singlab.training.running_mean import RunningMean

OUTPUT = "output"  # among a discriminator's inputs, the class probabilities; the others are the encoder's scales
# Per batch and input. Neighbouring frames say nearly the same, and on a CPU each new count would compile new kernels.
JUDGED_FRAMES = 1024


def _scale(view: int | str) -> int:
    return view if isinstance(view, int) else 0


class AdaptationBrain(DetectionBrain):
    """An epoch is one pass over the source's batches, each beside a batch of the target that has no labels."""

    target_set: DataLoader
    source_before: float  # the P-Net's validation F-score
    views: Sequence[int | str]  # what the discriminator sees
    target_offset: Tensor | None = None  # subtracted from the target's features
    class_weights: Tensor | None = None  # each class's share of the target's frames, over its share of the source's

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
            self._discriminator_loss = RunningMean()

    def _look(self, features: Tensor, lengths: Tensor, decode: bool) -> tuple[list[Tensor], Tensor]:
        """The frames that the discriminator sees of a batch, and with `decode` its class probabilities."""
        model = self.modules.model
        embeddings, self._paddings = model.network.encode(*model.inputs(features, lengths))
        probabilities = model.network.decode(embeddings, self._paddings) if decode else embeddings[0].new_empty(0)
        seen = []
        for view in self.views:
            frames = self._judged(probabilities if view == OUTPUT else embeddings[view], view)
            # Normalised, or the encoder fools the discriminator by growing its output a hundredfold.
            seen.append(frames if view == OUTPUT else F.layer_norm(frames, frames.shape[1:]))
        return seen, probabilities

    def _judged(self, values: Tensor, view: int | str) -> Tensor:
        """An even sample of the real frames of the batch last looked at."""
        frames = self._paddings[_scale(view)].select(values)
        return frames.index_select(0, torch.arange(JUDGED_FRAMES, device=frames.device) * len(frames) // JUDGED_FRAMES)

    def _source_weights(self, batch: Batch) -> list[Tensor] | None:
        """For each judged frame. They give the source the target's shares, or a habit would be taken for a voice."""
        if self.class_weights is None:
            return None
        targets = to_device(batch.targets, self.device)
        weights = (self.class_weights[targets.clamp(min=0)] * (targets >= 0))[..., None]
        return [self._judged(weights[:, :: 2 ** _scale(view)], view)[:, 0] for view in self.views]

    def compiled_modules(self) -> list[nn.Module]:
        network = self.modules.model.network
        return [network.encoder, *getattr(network, "blocks", [])]

    def compute_forward(self, batch: Batch, stage: sb.Stage) -> Tensor:
        """In training it also leaves what the discriminator sees in `source_frames` and `target_frames`."""
        if stage != sb.Stage.TRAIN:
            return super().compute_forward(batch, stage)
        self.source_frames, probabilities = self._look(to_device(batch.features, self.device), batch.lengths, True)
        self.source_weights = self._source_weights(batch)
        self.target_batch = next(self._target_stream)
        features = to_device(self.target_batch.features, self.device)
        features = features if self.target_offset is None else features - self.target_offset
        decode = OUTPUT in self.views or self.keys.model_label_weight > 0
        self.target_frames, self.target_probabilities = self._look(features, self.target_batch.lengths, decode)
        return probabilities

    def discriminator_loss(self) -> Tensor:
        """Eq. 6."""
        source, target = (
            self.modules.discriminator([frames.detach() for frames in singer])
            for singer in (self.source_frames, self.target_frames)
        )
        return singer_loss(source, source=True, weights=self.source_weights) + singer_loss(target, source=False)

    def compute_objectives(self, probabilities: Tensor, batch: Batch, stage: sb.Stage) -> Tensor:
        """Eq. 7, with the detection loss added: the target should pass for the source."""
        if stage != sb.Stage.TRAIN:
            return super().compute_objectives(probabilities, batch, stage)
        confusion = singer_loss(self.modules.discriminator(self.target_frames), source=True)
        loss = self.keys.adversarial_weight * confusion + super().compute_objectives(probabilities, batch, stage)
        if weight := self.keys.model_label_weight:  # the target's batch then has labels that the model made
            loss = loss + weight * self.utterance_losses(self.target_probabilities, self.target_batch).mean()
        return loss

    def after_forward(self) -> None:
        """The discriminator takes its steps on every batch, before the encoder's loss is computed."""
        for _ in range(self.keys.discriminator_steps):
            with self.training_ctx:
                loss = self.discriminator_loss()
            loss = self.backward(loss, self.discriminator_optimizer)
            self.train_figures = {"discriminator_loss": self.follow(self._discriminator_loss, loss)}
            self.step_with(self.discriminator_optimizer)

    @property
    def best_epoch(self) -> int:
        """The latest epoch that keeps the source's validation F-score near the P-Net's, or else the best for it.

        The target has no labels to choose by, and the source's best epoch tends to be the least adapted one.
        """
        floor = self.source_before - self.keys.max_source_drop
        kept = [epoch["epoch"] for epoch in self.history.epochs if epoch["valid"][self.selection_key] >= floor]
        return kept[-1] if kept else super().best_epoch
