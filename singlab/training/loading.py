"""How batches reach the device: from features that it holds if they fit, and otherwise from disk through workers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from singlab.device import pick_device, to_device
from singlab.parallel import cores
from singlab.training import distributed
from singlab.training.keys import RunKeys

GPU_SHARE = 0.25  # of its free memory, the most that one set of features may take
CPU_BYTES = 256 << 20
GPU_WORKERS = 4


class HeldRows:
    """Arrays of (rows, size) in one tensor on a device, which itself gathers a batch from them."""

    def __init__(self, arrays: Iterable[np.ndarray], lengths: Sequence[int], size: int, device: torch.device) -> None:
        self.lengths = np.asarray(lengths)
        self.firsts = np.cumsum(lengths) - self.lengths
        self.rows = torch.zeros(int(self.lengths.sum()) + 1, size, device=device)  # the last row is the padding
        for first, array in zip(self.firsts.tolist(), arrays, strict=True):
            self.rows[first : first + len(array)].copy_(torch.tensor(array))

    def take(self, arrays: Sequence[int], rows: np.ndarray) -> Tensor:
        """(batch, rows, size): those `rows` of each of the `arrays`, and zeros past an array's end."""
        index = np.where(rows < self.lengths[arrays, None], self.firsts[arrays, None] + rows, len(self.rows) - 1)
        taken = self.rows.index_select(0, to_device(torch.from_numpy(index.ravel()), self.rows.device))
        return taken.unflatten(0, index.shape)


class Batches(Dataset):
    """A dataset whose `__getitems__` gives whole batches. It reads its features from disk, unless told to hold them."""

    held_bytes: float = np.inf  # the memory that `hold` takes
    on_disk = True

    def __getitems__(self, items: Sequence[Any]) -> Any:
        raise NotImplementedError

    def hold(self, device: torch.device) -> None:
        """Copies the features to the device."""
        raise NotImplementedError


def room_on(device: torch.device) -> float:
    """The bytes of features that the device may hold."""
    if device.type != "cuda":
        return CPU_BYTES
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return GPU_SHARE * (torch.cuda.mem_get_info(device)[0] + spare)


def _as_it_is(batch: Any) -> Any:
    return batch


def make_loader(dataset: Batches, items: Any, keys: RunKeys, every_epoch: bool) -> DataLoader:
    """`items` gives each batch's items. A loader that is gone through once only is not worth holding features for."""
    device, workers = pick_device(keys.device), keys.num_workers
    held = every_epoch and not (workers and dataset.on_disk) and dataset.held_bytes <= room_on(device)
    if held:
        dataset.hold(device)
    if held or not dataset.on_disk:
        workers = 0
    elif workers is None:
        starves = device.type == "cuda" and dataset.held_bytes > CPU_BYTES
        workers = min(GPU_WORKERS, max(cores() // distributed.size() - 1, 1)) if starves else 0
    return DataLoader(
        dataset,
        batch_sampler=items,
        collate_fn=_as_it_is,
        num_workers=workers,
        persistent_workers=every_epoch and workers > 0,
        pin_memory=device.type == "cuda" and workers > 0,
        generator=torch.Generator(),  # or starting the workers would draw from the model's random numbers
    )
