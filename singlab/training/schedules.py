"""SpeechBrain's and torch's learning-rate schedulers behind one interface. Each of them is called in its own way."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from speechbrain.nnet import schedulers
from torch.optim import Optimizer, lr_scheduler

from singlab.errors import InputError


class Schedule:
    """A constant rate. A subclass changes it after each optimizer step, or after each epoch's validation."""

    def after_step(self, steps: int) -> None:
        """`steps` have been taken since training began."""

    def after_epoch(self, epoch: int, loss: float) -> None:
        """`epoch` counts from 1, and `loss` is its validation loss."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes up what `state_dict` gave."""


class SpeechBrainSchedule(Schedule):
    """Any object that is called as one of SpeechBrain's is, which its arguments' names tell."""

    def __init__(self, scheduler: Any, optimizer: Optimizer) -> None:
        self.scheduler, self.optimizer = scheduler, optimizer
        self.arguments = list(inspect.signature(scheduler).parameters)
        self.per_step = hasattr(scheduler, "on_batch_end") or self.arguments[:1] in (["opt"], ["optimizer"])

    def after_step(self, steps: int) -> None:
        if hasattr(self.scheduler, "on_batch_end"):  # CyclicLRScheduler
            self.scheduler.on_batch_end(self.optimizer)
        elif self.per_step:
            self.scheduler(self.optimizer, *[steps] * (len(self.arguments) > 1))

    def after_epoch(self, epoch: int, loss: float) -> None:
        if self.per_step:
            return
        if isinstance(self.scheduler, schedulers.ReduceLROnPlateau):
            _, lr = self.scheduler([self.optimizer], epoch, loss)
        elif self.arguments == ["metric_value"]:  # NewBob, which takes lower as better
            _, lr = self.scheduler(loss)
        elif isinstance(self.scheduler, schedulers.StepScheduler):  # it adds 1 to the epoch
            _, lr = self.scheduler(epoch - 1)
        elif isinstance(self.scheduler, schedulers.LinearScheduler):  # it fails past its last epoch
            _, lr = self.scheduler(min(epoch, len(self.scheduler.value_at_epoch)))
        else:
            _, lr = self.scheduler(epoch)
        schedulers.update_learning_rate(self.optimizer, float(lr))

    def state_dict(self) -> dict[str, Any]:
        """All of its numbers. The schedulers' own hooks leave some out, and one cannot load what it saves."""
        kinds = (int, float, str, list, type(None), np.number)
        plain = {name: value for name, value in vars(self.scheduler).items() if isinstance(value, kinds)}
        return {name: value.item() if isinstance(value, np.number) else value for name, value in plain.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self.scheduler).update(state)


class TorchSchedule(Schedule):
    """`make` lacks only the optimizer, as in `!name:torch.optim.lr_scheduler.StepLR {step_size: 10}`."""

    def __init__(self, make: Any, optimizer: Optimizer, interval: str, steps_per_epoch: int) -> None:
        given = getattr(make, "keywords", {})
        if "steps_per_epoch" in inspect.signature(make).parameters and "total_steps" not in given:
            make = functools.partial(make, steps_per_epoch=given.get("steps_per_epoch", steps_per_epoch))
        self.scheduler = make(optimizer)
        self.by_loss = isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau)
        if self.by_loss and (self.scheduler.mode != "min" or interval == "step"):
            raise ValueError("ReduceLROnPlateau is given the validation loss after each epoch, so its mode is min")
        cyclic = isinstance(self.scheduler, lr_scheduler.OneCycleLR | lr_scheduler.CyclicLR)
        self.per_step = interval == "step" or (interval == "auto" and cyclic)

    def after_step(self, steps: int) -> None:
        if self.per_step and steps <= getattr(self.scheduler, "total_steps", steps):
            self.scheduler.step()

    def after_epoch(self, epoch: int, loss: float) -> None:
        if not self.per_step:
            self.scheduler.step(*[loss] * self.by_loss)

    def state_dict(self) -> dict[str, Any]:
        return self.scheduler.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.scheduler.load_state_dict(dict(state))


def make_schedule(entry: Any, optimizer: Optimizer, interval: str, steps_per_epoch: int) -> Schedule:
    """From the YAML's `lr_annealing`."""
    try:
        if entry is None:
            return Schedule()
        if isinstance(entry, functools.partial | type):
            return TorchSchedule(entry, optimizer, interval, steps_per_epoch)
        if interval != "auto":
            raise ValueError("lr_annealing_interval is for torch's schedulers; SpeechBrain's each have their own")
        return SpeechBrainSchedule(entry, optimizer)
    except (TypeError, ValueError) as error:
        raise InputError(f"lr_annealing: {error}. SpeechBrain's schedulers take !new:, and torch's !name:.") from None
