"""The mean of an epoch's losses, read without waiting for the GPU."""

from collections import deque

import torch
from torch import Tensor


class RunningMean:
    """A GPU's value counts once it has arrived, which is a step or two later. One NaN makes the mean NaN."""

    def __init__(self) -> None:
        self._total, self._count = 0.0, 0
        self._on_their_way: deque[tuple[Tensor, torch.cuda.Event | None]] = deque()

    def add(self, value: Tensor) -> None:
        copy, arrived = value.detach().to("cpu", non_blocking=True), None
        if value.device.type == "cuda":
            (arrived := torch.cuda.Event()).record()
        self._on_their_way.append((copy, arrived))

    def read(self, wait: bool = False) -> float:
        """The mean of the values that have arrived, or with `wait` of all."""
        while self._on_their_way:
            copy, arrived = self._on_their_way[0]
            if arrived is not None and not arrived.query():
                if not wait:
                    break
                arrived.synchronize()
            self._total, self._count = self._total + float(copy), self._count + 1
            self._on_their_way.popleft()
        return self._total / max(self._count, 1)
