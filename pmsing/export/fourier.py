"""Real FFTs as matrix products while a model is traced. onnxruntime's own DFT would take most of a graph's time."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def _angles(rows: int, columns: int, size: int) -> Tensor:
    """The graph computes them as it loads, so its file stays small."""
    return (torch.arange(rows)[:, None] * torch.arange(columns) % size) * (2 * torch.pi / size)


def _rfft(x: Tensor, size: int | None = None) -> Tensor:
    size = size or x.shape[-1]
    angles = _angles(min(x.shape[-1], size), size // 2 + 1, size)
    return torch.complex(x[..., :size] @ angles.cos(), x[..., :size] @ -angles.sin())


def _irfft(x: Tensor) -> Tensor:
    """Of a real spectrum. Every bin but the first and the last stands for its mirror image too."""
    bins, size = x.shape[-1], 2 * (x.shape[-1] - 1)
    counts = 2 - (torch.arange(bins) % (bins - 1) == 0).float()
    return x @ (_angles(bins, size, size).cos() * (counts / size)[:, None])


class FourierAsProducts(TorchFunctionMode):
    """Any other form of a transform is left to the exporter."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.fft.rfft and not kwargs and len(args) <= 2:
            return _rfft(*args)
        if func is torch.fft.irfft and not kwargs and len(args) == 1 and not args[0].is_complex():
            return _irfft(*args)
        return func(*args, **kwargs or {})
