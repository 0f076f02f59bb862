"""Batches of recordings of like length, so that little is padding."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

JITTER = 0.1  # lengths are sorted give or take this fraction, so that batches differ from epoch to epoch


class LengthBuckets(Sampler[list[int]]):
    """Every item once per epoch, in batches of at most `batch_size`. With no `seed` the order is fixed.

    With `variants`, that many neighbours in `lengths` are forms of one item, and take turns from epoch to epoch.
    """

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int | None = None, variants: int = 1) -> None:
        self.lengths, self.batch_size, self.seed = np.asarray(lengths), batch_size, seed
        self.variants, self.epoch = variants, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.variants / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng([self.seed or 0, self.epoch])
        items = np.arange(len(self.lengths) // self.variants)
        items = items * self.variants + (items + self.epoch) % self.variants
        noise = 1 if self.seed is None else rng.uniform(1 - JITTER, 1 + JITTER, len(items))
        # Even sizes: a last batch of one would give BatchNorm and Adam a wild step.
        batches = np.array_split(items[np.argsort(self.lengths[items] * noise, kind="stable")], len(self))
        order = range(len(batches)) if self.seed is None else rng.permutation(len(batches))
        return (batches[index].tolist() for index in order)
