"""Batches of recordings of like length, so that little is padding."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Sampler

JITTER = 0.1  # lengths are sorted give or take this fraction, so that batches differ from epoch to epoch


class LengthBuckets(Sampler[list[int]]):
    """Every item once per epoch, in batches of at most `batch_size`. With no `seed` the order is fixed."""

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int | None = None) -> None:
        self.lengths, self.batch_size, self.seed = np.asarray(lengths), batch_size, seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        rng = np.random.default_rng([self.seed or 0, self.epoch])
        noise = 1 if self.seed is None else rng.uniform(1 - JITTER, 1 + JITTER, len(self.lengths))
        # Even sizes: a last batch of one would give BatchNorm and Adam a wild step.
        batches = np.array_split(np.argsort(self.lengths * noise, kind="stable"), len(self))
        order = range(len(batches)) if self.seed is None else rng.permutation(len(batches))
        return (batches[index].tolist() for index in order)
