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

_alone = False


def join(device: torch.device) -> None:
    """Does nothing outside `torchrun`."""
    if "RANK" not in os.environ or "LOCAL_RANK" not in os.environ or dist.is_initialized():
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    atexit.register(dist.destroy_process_group)
    if rank():
        logging.disable(logging.WARNING)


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
    dist.broadcast_object_list(outcome)
    if outcome[1] is not None:
        raise SystemExit(1) if rank() else outcome[1]
    return outcome[0]


def main_first(job: Callable[[], Result]) -> Result:
    """All do `job`, but the others only once the main process has left its work in the cache."""
    own: list[Result] = []
    on_main(lambda: own.append(job()))
    if own:
        return own[0]
    with _by_itself():
        return job()


def gathered(items: list[Result]) -> list[Result]:
    """Everyone's items."""
    if size() == 1:
        return items
    parts: list[Any] = [None] * size()
    dist.all_gather_object(parts, items)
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
        used = parameters[0].new_tensor([parameter.grad is not None for parameter in parameters])
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        add_up([used, *gradients], 1 / size())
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
    options = {name: getattr(loader, name) for name in ("collate_fn", "num_workers", "generator")}
    return DataLoader(loader.dataset, batch_sampler=Share(loader.batch_sampler or [], whole), **options)
