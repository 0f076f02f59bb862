"""The base Brain, which closes the ways in which a stock one loses work or reports a wrong score."""

import inspect
import logging
import math
import random
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from speechbrain.utils.checkpoints import DEFAULT_SAVE_HOOKS, get_default_hook, torch_recovery, torch_save
from speechbrain.utils.epoch_loop import EpochCounter
from torch import Tensor, nn
from torch.utils.data import DataLoader

from singlab.device import pick_device, pick_precision
from singlab.errors import InputError
from singlab.training import distributed
from singlab.training.checkpoints import AtomicCheckpointer
from singlab.training.history import History, describe_epoch
from singlab.training.run import CHECKPOINTS, Run, trained_epochs

logger = logging.getLogger(__name__)

# Layers that change in train mode even with frozen weights. An RNN is not among them, and must stay in train
# mode: cuDNN refuses to back-propagate through one in eval mode.
STATEFUL = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)


class BaseBrain(sb.Brain):
    """Trains `modules["model"]` in a claimed run folder, so that a resumed run equals an unbroken one.

    A subclass gives `compute_forward`, `compute_objectives` and `validation_scores`.
    """

    optimizers_dict: dict[str, torch.optim.Optimizer] | None
    selection_key: str  # the validation score whose highest value picks the epoch

    def __init__(self, modules: Mapping[str, nn.Module], hparams: dict[str, Any], run: Run, title: str) -> None:
        self.run, self.keys = run, run.settings.keys
        device = pick_device(self.keys.device)
        options = {
            "device": str(device),
            "precision": pick_precision(self.keys.precision, device),
            "noprogressbar": not sys.stderr.isatty() or distributed.rank() > 0,
        }
        # Stock Brain would take run options from `hparams` too, unchecked.
        hparams = {key: value for key, value in hparams.items() if key not in sb.core.RunOptions().keys()}  # noqa: SIM118
        checkpointer = AtomicCheckpointer(run.folder / CHECKPOINTS)
        super().__init__(modules, hparams["opt_class"], hparams, options, checkpointer)
        self.epoch_counter = EpochCounter(self.keys.number_of_epochs)
        self.history = History(run.folder, title)
        self.scheduler = hparams.get("lr_annealing")
        self.frozen: list[nn.Module] = []
        self.train_figures: dict[str, float] = {}
        checkpointer.add_recoverables({**self.modules, "counter": self.epoch_counter})
        checkpointer.add_recoverable("history", self.history, torch_recovery, torch_save)
        if get_default_hook(self.scheduler, DEFAULT_SAVE_HOOKS):  # some follow the epoch alone, and have no state
            checkpointer.add_recoverable("scheduler", self.scheduler)

    def validation_scores(self) -> dict[str, float]:
        """The scores of the validation pass just ended, with `loss` and `selection_key` among them.

        Each process has seen some of the batches, and `distributed.gathered` joins what they found.
        """
        raise NotImplementedError

    def freeze(self, module: nn.Module) -> None:
        """Holds a module's weights and running statistics still. Gradients pass through it."""
        module.requires_grad_(False)
        self.frozen += [layer for layer in module.modules() if isinstance(layer, STATEFUL)]

    def add_optimizer(
        self, name: str, make: Callable[..., torch.optim.Optimizer], parameters: Iterable[nn.Parameter]
    ) -> torch.optim.Optimizer:
        """An optimizer that is saved with the checkpoints."""
        fused = inspect.signature(make).parameters.get("fused")
        options = {"fused": True} if self.device == "cpu" and fused and fused.default is None else {}
        try:
            optimizer = make([p for p in parameters if p.requires_grad], **options)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.run.settings.path}: the optimizer: {error}") from None
        self.optimizers_dict = {**(self.optimizers_dict or {}), name: optimizer}
        self.checkpointer.add_recoverable(name, optimizer)
        return optimizer

    def init_optimizers(self) -> None:
        self.optimizer = self.add_optimizer("optimizer", self.opt_class, self.modules.model.parameters())

    def on_fit_start(self) -> None:
        self.init_optimizers()
        # SpeechBrain seeds each process apart, so all start from the main process's weights.
        distributed.add_up(
            [x for x in self.modules.state_dict().values() if x.is_floating_point()], float(not distributed.rank())
        )
        if done := trained_epochs(self.run.folder):
            self.checkpointer.load_epoch(done)
            distributed.on_main(lambda: self.checkpointer.prune(done, self.best_epoch))
            distributed.on_main(self.history.write_logs)
            logger.info("Resuming after epoch %d", done)

    def train(self, train_set: DataLoader, valid_set: DataLoader) -> None:
        """Runs the epochs that remain."""
        train_set, valid_set = distributed.shared(train_set), distributed.shared(valid_set, whole=True)
        self.train_sampler: Any = train_set.batch_sampler
        try:
            self.fit(self.epoch_counter, train_set, valid_set)
        finally:
            self.history.close()

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        if stage == sb.Stage.TRAIN:
            # An epoch's randomness depends on its number alone, so no generator's state needs saving.
            seed = int(np.random.SeedSequence([self.keys.seed, epoch or 0, distributed.rank()]).generate_state(1)[0])
            for reseed in (random.seed, np.random.seed, torch.manual_seed):
                reseed(seed)
            self.train_figures, self._started = {}, time.perf_counter()

    def on_fit_batch_start(self, batch: Any, should_step: bool) -> None:
        for layer in self.frozen:
            layer.eval()

    def training_loss(self, batch: Any) -> Tensor:
        return self.compute_objectives(self.compute_forward(batch, sb.Stage.TRAIN), batch, sb.Stage.TRAIN)

    def fit_batch(self, batch: Any) -> Tensor:
        self.on_fit_batch_start(batch, True)
        with self.training_ctx:
            loss = self.training_loss(batch)
        return self.descend(loss, self.optimizer)

    def descend(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> Tensor:
        """One step, never on a NaN loss. A step that the fp16 scaler skips is no such thing."""
        self.scaler.scale(loss).backward()
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        value = distributed.share_gradients(loss, parameters, self.train_sampler.weights[self.step - 1]).cpu()
        self._require_finite({"training loss": float(value)})
        if self.keys.max_grad_norm is not None:
            self.scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(parameters, self.keys.max_grad_norm)
        self.scaler.step(optimizer)
        self.scaler.update()
        self.zero_grad(set_to_none=True)
        return value

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int | None = None) -> None:
        if stage == sb.Stage.TRAIN:
            self.train_figures = {"loss": float(stage_loss), **self.train_figures}
            norms = [x for x in self.modules.modules() if isinstance(x, STATEFUL[0]) and x not in self.frozen]
            distributed.add_up(
                [x for norm in norms for x in norm.buffers() if x.is_floating_point()], 1 / distributed.size()
            )
            self._seconds = time.perf_counter() - self._started
        elif stage == sb.Stage.VALID:
            self._end_epoch(epoch or 0, {name: float(value) for name, value in self.validation_scores().items()})

    def _end_epoch(self, epoch: int, scores: dict[str, float]) -> None:
        self._require_finite({f"validation {name}": value for name, value in scores.items()})
        weights = torch.stack([value.float().sum() for value in self.modules.state_dict().values()])
        self._require_finite({"sum of the weights": float(weights.sum())})
        lr = self.optimizer.param_groups[0]["lr"]
        if self.scheduler is not None:
            # NewBob takes lower as better. The others take the epoch, which StepScheduler counts from 0.
            by_loss = isinstance(self.scheduler, sb.nnet.schedulers.NewBobScheduler)
            from_zero = isinstance(self.scheduler, sb.nnet.schedulers.StepScheduler)
            _, next_lr = self.scheduler(scores["loss"] if by_loss else epoch - from_zero)
            for group in self.optimizer.param_groups:
                group["lr"] = float(next_lr)
        record = {
            "epoch": epoch,
            "lr": lr,
            "seconds": self._seconds,
            "train": self.train_figures,
            "valid": scores,
        }
        self.history.epochs.append(record)
        distributed.on_main(lambda: self.checkpointer.save_epoch(epoch, self.best_epoch, scores))
        distributed.on_main(self.history.write_logs)
        logger.info(describe_epoch(record))

    def _require_finite(self, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            if not math.isfinite(value):
                kept = (
                    f"The checkpoints in {self.run.folder} are intact" if self.history.epochs else "Nothing was saved"
                )
                raise InputError(
                    f"the {name} is {value} in epoch {self.epoch_counter.current}, so training stops. "
                    f"{kept}. Try a lower lr, max_grad_norm or precision: fp32."
                )

    @property
    def best_epoch(self) -> int:
        """Ties go to the lower validation loss."""
        best = max(self.history.epochs, key=lambda e: (e["valid"][self.selection_key], -e["valid"]["loss"]))
        return best["epoch"]

    def load_best(self) -> None:
        """Puts the best epoch's weights in the model. Random weights are never passed off as trained."""
        if not (done := trained_epochs(self.run.folder)):
            raise InputError(f"{self.run.folder}: holds no checkpoint to test; train first")
        self.checkpointer.load_epoch(done, only="history")
        self.checkpointer.load_epoch(self.best_epoch, only="model")

    def on_evaluate_start(self, max_key: str | None = None, min_key: str | None = None) -> None:
        self.load_best()
