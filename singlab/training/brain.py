"""The base Brain, which closes the ways in which a stock one loses work or reports a wrong score."""

import inspect
import logging
import math
import random
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import speechbrain as sb
import torch
from speechbrain.utils.checkpoints import (
    DEFAULT_LOAD_HOOKS,
    DEFAULT_SAVE_HOOKS,
    get_default_hook,
    torch_recovery,
    torch_save,
)
from speechbrain.utils.epoch_loop import EpochCounter
from torch import Tensor, nn
from torch.utils.data import DataLoader

from singlab.device import pick_device, pick_precision
from singlab.errors import InputError, suggestion
from singlab.io.files import remove_partials
from singlab.model_folder import PARTS
from singlab.precision import keep_rnns_out_of_fp16, with_tf32
from singlab.training import distributed
from singlab.training.checkpoints import AtomicCheckpointer
from singlab.training.compiling import begin_step, compile_in_place, uncompiled
from singlab.training.history import History, describe_epoch
from singlab.training.loggers import TrainLog
from singlab.training.run import CHECKPOINTS, Run, merit, trained_epochs
from singlab.training.running_mean import RunningMean
from singlab.training.schedules import make_schedule

logger = logging.getLogger(__name__)

# Layers that change in train mode even with frozen weights. An RNN is not among them, and must stay in train
# mode: cuDNN refuses to back-propagate through one in eval mode.
STATEFUL = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)


class MissingKey(InputError, AttributeError):
    """An `AttributeError` too, so that `hasattr` and `getattr` with a default work."""


class HParams(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        raise MissingKey(f"the Brain reads hparams.{name}, which the YAML lacks{suggestion(name, vars(self))}")


class BaseBrain(sb.Brain):
    """Trains `modules["model"]` in a claimed run folder, so that a resumed run equals an unbroken one.

    A subclass gives `compute_forward` and `compute_objectives`, which run at every stage, and `record` and
    `validation_scores`. An override of any `on_...` hook must call `super()`, which seeds, checkpoints and logs.
    """

    debug: bool
    optimizers_dict: dict[str, torch.optim.Optimizer] | None
    selection_key: str  # the validation score that picks the epoch: its highest value, or a loss's lowest
    keeps_last_epoch = False  # in place of that choice

    def __init__(self, modules: Mapping[str, nn.Module], hparams: dict[str, Any], run: Run, title: str) -> None:
        self.run, self.keys = run, run.settings.keys
        device = pick_device(self.keys.device)
        options = self.keys.model_dump(include={"debug", "debug_batches", "grad_accumulation_factor"}) | {
            "device": str(device),
            "precision": pick_precision(self.keys.precision, device),
            "eval_precision": pick_precision(self.keys.eval_precision, device),
            "noprogressbar": self.keys.noprogressbar or not sys.stderr.isatty() or distributed.rank() > 0,
            "debug_epochs": self.keys.number_of_epochs,
            "debug_persistently": True,
            "nonfinite_patience": 0,
        }
        checkpointer = AtomicCheckpointer(run.folder / CHECKPOINTS)
        super().__init__(modules, hparams["opt_class"], None, options, checkpointer)
        if device.type == "cuda":
            keep_rnns_out_of_fp16(self.modules)
        self.hparams = HParams(**hparams)
        self.epoch_counter = EpochCounter(self.keys.number_of_epochs)
        self.log, self.earlier_epochs = TrainLog(hparams.get("train_logger")), 0
        self.history = History(run.folder, title, self.log.paths)
        self.scalers: dict[torch.optim.Optimizer, Any] = {}
        self.frozen: list[nn.Module] = []
        self.train_figures: dict[str, float] = {}
        self.has_best_weights = False
        checkpointer.add_recoverables({**self.modules, "counter": self.epoch_counter})
        checkpointer.add_recoverable("history", self.history, torch_recovery, torch_save)
        for name, entry in hparams.items():
            if name not in (*PARTS, "lr_annealing"):
                self._adopt(name, entry)

    def _adopt(self, name: str, entry: Any) -> None:
        """A YAML's loss or scheduler of the user's own moves to the device, and is checkpointed if it has state."""
        if isinstance(entry, nn.Module):
            entry.to(self.device)
        stateless = type(entry).__module__ == "builtins" or (isinstance(entry, nn.Module) and not entry.state_dict())
        if not stateless and all(get_default_hook(entry, hooks) for hooks in (DEFAULT_SAVE_HOOKS, DEFAULT_LOAD_HOOKS)):
            self.checkpointer.add_recoverable(f"hparams_{name}", entry, optional_load=True)

    def record(self, outputs: Tensor, batch: Any, loss: float) -> None:
        """Keeps what the scores need of a validation or test batch."""
        raise NotImplementedError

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
        arguments = inspect.signature(make).parameters
        chosen = any(arguments[key].default for key in ("foreach", "differentiable") if key in arguments)
        options = {"fused": True} if "fused" in arguments and arguments["fused"].default is None and not chosen else {}
        try:
            optimizer = make([p for p in parameters if p.requires_grad], **options)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.run.settings.path}: the optimizer: {error}") from None
        self.optimizers_dict = {**(self.optimizers_dict or {}), name: optimizer}
        # A scaler each, or one optimizer's step would change the scale of the gradients that another is gathering.
        scaler = torch.GradScaler(self.device, enabled=self.scaler.is_enabled()) if self.scalers else self.scaler
        if self.scalers and scaler.is_enabled():
            self.checkpointer.add_recoverable(f"{name}_scaler", scaler, optional_load=True)
        self.scalers[optimizer] = scaler
        return optimizer

    def init_optimizers(self) -> None:
        self.optimizer = self.add_optimizer("optimizer", self.opt_class, self.modules.model.parameters())

    def compiled_modules(self) -> list[nn.Module]:
        """What `--compile` compiles."""
        return [self.modules.model.network]

    def on_fit_start(self) -> None:
        distributed.on_main(lambda: remove_partials(self.run.folder / CHECKPOINTS))
        self.init_optimizers()
        for name, optimizer in (self.optimizers_dict or {"optimizer": self.optimizer}).items():  # made by hand, too
            self.checkpointer.add_recoverable(name, optimizer)
        steps = -(-self.batches_per_epoch // self.grad_accumulation_factor)
        entry, interval = getattr(self.hparams, "lr_annealing", None), self.keys.lr_annealing_interval
        self.schedule = make_schedule(entry, self.optimizer, interval, steps)
        if entry is not None:
            self.checkpointer.add_recoverable(
                "scheduler", self.schedule, torch_recovery, torch_save, optional_load=True
            )
        if self.keys.compile:
            compile_in_place(self.compiled_modules(), self.keys)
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
        self.train_set = distributed.shared(train_set)
        self.train_sampler: Any = self.train_set.batch_sampler
        self.batches_per_epoch = min(len(train_set), self.debug_batches if self.debug else len(train_set))
        try:
            self.fit(self.epoch_counter, self.train_set, distributed.shared(valid_set, whole=True))
        finally:
            self.history.close()

    def on_stage_start(self, stage: sb.Stage, epoch: int | None = None) -> None:
        if stage == sb.Stage.TRAIN:
            # An epoch's randomness depends on its number alone, so no generator's state needs saving.
            seed = int(np.random.SeedSequence([self.keys.seed, epoch or 0, distributed.rank()]).generate_state(1)[0])
            for reseed in (random.seed, np.random.seed, torch.manual_seed):
                reseed(seed)
            self.train_figures, self._train_loss, self._started = {}, RunningMean(), time.perf_counter()

    def _fit_train(self, train_set: DataLoader, epoch: int, enable: bool) -> None:
        with with_tf32(self.device_type == "cuda" and self.precision != "fp32"):
            super()._fit_train(train_set, epoch, enable)

    def on_fit_batch_start(self, batch: Any, should_step: bool) -> None:
        for layer in self.frozen:
            layer.eval()

    @property
    def accumulated_batches(self) -> range:
        """The batches that share an optimizer step with this one. An epoch's last step may have fewer."""
        first = self.step - (self.step - 1) % self.grad_accumulation_factor
        return range(first, min(first + self.grad_accumulation_factor, self.batches_per_epoch + 1))

    def fit_batch(self, batch: Any) -> Tensor:
        should_step = self.step == self.accumulated_batches[-1]
        begin_step(self.keys)
        self.on_fit_batch_start(batch, should_step)
        with self.training_ctx:
            outputs = self.compute_forward(batch, sb.Stage.TRAIN)
        self.after_forward()
        with self.training_ctx:
            loss = self.compute_objectives(outputs, batch, sb.Stage.TRAIN)
        value = self.backward(loss, self.optimizer, 1 / len(self.accumulated_batches))
        if should_step:
            self.optimizers_step()
        self.on_fit_batch_end(batch, outputs, loss, should_step)
        return value

    def after_forward(self) -> None:
        """Runs between a training batch's `compute_forward` and `compute_objectives`, outside mixed precision."""

    def backward(self, loss: Tensor, optimizer: torch.optim.Optimizer, weight: float = 1) -> Tensor:
        """Adds `weight` times the gradients of `loss` to that optimizer's alone. Returns the whole batch's loss."""
        if loss.numel() != 1:
            raise InputError(f"the Brain's loss must be one number, not of shape {tuple(loss.shape)}; take its mean")
        part = self.train_sampler.weights[self.step - 1] * distributed.size()  # this process's, of the batch
        loss = loss * part
        own = _parameters(optimizer) if len(self.optimizers_dict or ()) > 1 else None
        (self.scalers.get(optimizer) or self.scaler).scale(loss * weight).backward(inputs=own)
        return distributed.mean_of(loss)

    def follow(self, mean: RunningMean, loss: Tensor) -> float:
        """Adds this step's `loss` to the epoch's `mean`, and returns that. A NaN stops the run.

        Only an epoch's last step waits for the GPU. That is before anything is saved.
        """
        mean.add(loss)
        value = mean.read(wait=self.step == self.batches_per_epoch)
        self._require_finite({"training loss": value})
        return value

    def update_average(self, loss: Tensor, avg_loss: float) -> float:
        if torch.is_grad_enabled():  # in training
            return self.follow(self._train_loss, loss)
        return super().update_average(loss, avg_loss)

    def step_with(self, optimizer: torch.optim.Optimizer) -> None:
        """One step on the gradients that have been gathered. The fp16 scaler may skip it."""
        parameters, scaler = _parameters(optimizer), (self.scalers.get(optimizer) or self.scaler)
        distributed.share_gradients(parameters)
        if all(parameter.grad is None for parameter in parameters):  # such as VD-RANN's, on a batch of rests
            return
        if self.keys.max_grad_norm is not None:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(parameters, self.keys.max_grad_norm)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)

    def optimizers_step(self) -> None:
        self.step_with(self.optimizer)
        self.optimizer_step += 1
        self.schedule.after_step(self.optimizer_step)

    @torch.no_grad()
    def evaluate_batch(self, batch: Any, stage: sb.Stage) -> Tensor:
        """Scores what singlab's `compute_objectives` was given; or else the outputs, or the first of several."""
        self.scored: Tensor | None = None
        with self.evaluation_ctx, uncompiled(self.keys):
            outputs = self.compute_forward(batch, stage)
            loss = self.compute_objectives(outputs, batch, stage).detach().cpu()
        first = outputs[0] if isinstance(outputs, tuple | list) else outputs
        self.record((first if self.scored is None else self.scored).float(), batch, float(loss))
        return loss

    def on_stage_end(self, stage: sb.Stage, stage_loss: float, epoch: int | None = None) -> None:
        if stage == sb.Stage.TRAIN:
            self.train_figures = {"loss": float(stage_loss), **self.train_figures}
            norms = [x for x in self.modules.modules() if isinstance(x, STATEFUL[0]) and x not in self.frozen]
            distributed.add_up(
                [x for norm in norms for x in norm.buffers() if x.is_floating_point()], 1 / distributed.size()
            )
            self._seconds = time.perf_counter() - self._started
        elif stage == sb.Stage.VALID and epoch is not None:
            self._end_epoch(epoch, {name: float(value) for name, value in self.validation_scores().items()})

    def _end_epoch(self, epoch: int, scores: dict[str, float]) -> None:
        self._require_finite({f"validation {name}": value for name, value in scores.items()})
        weights = torch.stack([value.float().sum() for value in self.modules.state_dict().values()])
        self._require_finite({"sum of the weights": float(weights.sum())})
        lr = float(self.optimizer.param_groups[0]["lr"])
        self.schedule.after_epoch(epoch, scores["loss"])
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
        self.log.epoch(record, self.earlier_epochs)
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
        if self.keeps_last_epoch:
            return len(self.history.epochs)
        key = self.selection_key
        best = max(self.history.epochs, key=lambda e: (merit(key, e["valid"][key]), -e["valid"]["loss"]))
        return best["epoch"]

    def load_best(self) -> None:
        """Puts the best epoch's weights in the model. Random weights are never passed off as trained."""
        if not (done := trained_epochs(self.run.folder)):
            raise InputError(f"{self.run.folder}: holds no checkpoint to test; train first")
        self.checkpointer.load_epoch(done, only="history")
        self.checkpointer.load_epoch(self.best_epoch, only="model")
        self.has_best_weights = True

    def on_evaluate_start(self, max_key: str | None = None, min_key: str | None = None) -> None:
        if not self.has_best_weights:
            self.load_best()

    def test(self, test_set: DataLoader) -> None:
        """SpeechBrain's `evaluate`, on the whole set even under `--debug`. `record` has then seen every batch."""
        debug, self.debug = self.debug, False
        self.evaluate(test_set)
        self.debug = debug

    def validate(self, valid_set: DataLoader) -> dict[str, float]:
        """The validation scores of the model as it is, outside any epoch."""
        self._fit_valid(valid_set, None, enable=False)
        return self.validation_scores()


def _parameters(optimizer: torch.optim.Optimizer) -> list[nn.Parameter]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"] if parameter.requires_grad]
