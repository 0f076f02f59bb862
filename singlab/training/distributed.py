"""The processes that `torchrun` starts. The main one does all the writing. All of this also works in a lone process."""

import atexit
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import DataLoader, Sampler

from singlab.errors import InputError

Result = TypeVar("Result")
PATIENCE = timedelta(days=2)  # the others wait while the main process prepares a whole corpus
STEP_PATIENCE = timedelta(minutes=30)  # for the gradients of a process that may have died on another machine

_alone = False
_patient: Any = None  # the group that exchanges Python objects, on the CPU


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Does nothing outside `torchrun`. A process that fails leaves at once, and torchrun then ends the others."""
    global _patient
    if "RANK" not in os.environ or "LOCAL_RANK" not in os.environ:
        yield
        return
    if not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=STEP_PATIENCE)
        _patient = dist.new_group(backend="gloo", timeout=PATIENCE)
        if rank():
            logging.disable(logging.WARNING)
    atexit.unregister(dist.destroy_process_group)  # which after a failure can wait for the others for ever
    try:
        yield
    except SystemExit as end:
        if not end.code:
            atexit.register(dist.destroy_process_group)
        raise
    atexit.register(dist.destroy_process_group)


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() and not _alone else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


@contextmanager
def _by_itself() -> Iterator[None]:
    from speechbrain.utils.distributed import MainProcessContext  # or its checkpointer would wait for the others

    global _alone
    _alone = True
    try:
        with MainProcessContext():
            yield
    finally:
        _alone = False


def on_main(job: Callable[[], Result]) -> Result:
    """The main process does `job` while the others wait. All get its result, or its error."""
    if size() == 1:
        return job()
    outcome: list[Any] = [None, None]
    if not rank():
        try:
            with _by_itself():
                outcome[0] = job()
        except (InputError, OSError) as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome, group=_patient)
    if outcome[1] is not None:
        raise SystemExit(1) if rank() else outcome[1]
    return outcome[0]


def main_first(job: Callable[[], Result]) -> Result:
    """All do `job`, but the others only once the main process has left its work in the cache."""
    own: list[Result] = []
    on_main(lambda: own.append(job()))
    if not own:
        with _by_itself():
            own.append(job())
    gathered([])  # all go on together
    return own[0]


def gathered(items: list[Result]) -> list[Result]:
    """Everyone's items."""
    if size() == 1:
        return items
    parts: list[Any] = [None] * size()
    dist.all_gather_object(parts, items, group=_patient)
    return [item for part in parts for item in part]


@torch.no_grad()
def add_up(tensors: Sequence[Tensor], weight: float) -> None:
    """Replaces each tensor by the sum over the processes of `weight` times it, in one exchange."""
    if size() > 1 and tensors:
        dist.all_reduce(total := torch.cat([tensor.flatten() for tensor in tensors]) * weight)
        for tensor, part in zip(tensors, total.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))


def mean_of(loss: Tensor) -> Tensor:
    """The mean of every process's `loss`."""
    add_up([loss := loss.detach().clone()], 1 / size())
    return loss


def share_gradients(parameters: Sequence[nn.Parameter]) -> None:
    """Gives all the mean of their gradients."""
    if size() > 1:
        used = torch.tensor([float(parameter.grad is not None) for parameter in parameters])
        add_up([used], 1)  # on the CPU, so that reading it waits for no GPU
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        add_up(gradients, 1 / size())
        for parameter, gradient, wanted in zip(parameters, gradients, used.tolist(), strict=True):
            parameter.grad = gradient if wanted else None


class Share(Sampler[list[Any]]):
    """This process's part of every batch or, with `whole`, of the batches. So `batch_size` means what it did alone."""

    def __init__(self, batches: Iterable[list[Any]], whole: bool) -> None:
        self.batches, self.whole = batches, whole
        self.weights: list[float] = []  # of each of the epoch's parts in its batch

    def set_epoch(self, epoch: int) -> None:
        self.batches.set_epoch(epoch)  # type: ignore[attr-defined]

    def __len__(self) -> int:
        count = len(self.batches)  # type: ignore[arg-type]
        return len(range(rank(), count, size())) if self.whole else count

    def __iter__(self) -> Iterator[list[Any]]:
        batches = list(self.batches)
        if self.whole:
            return iter(batches[rank() :: size()])
        self.weights = [len(batch[rank() :: size()]) / len(batch) for batch in batches]
        return (batch[rank() :: size()] or batch[:1] for batch in batches)  # one with nothing to do still takes a step


def shared(loader: DataLoader, whole: bool = False) -> DataLoader:
    kept = ("collate_fn", "num_workers", "generator", "pin_memory", "persistent_workers", "multiprocessing_context")
    options = {name: getattr(loader, name) for name in kept}
    return DataLoader(loader.dataset, batch_sampler=Share(loader.batch_sampler or [], whole), **options)
