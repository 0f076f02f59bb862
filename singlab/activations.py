"""A faster ELU."""

from typing import Any

import torch
from torch import Tensor, nn


class _ELU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = x.clamp(max=0).exp_().sub_(1)
        ctx.save_for_backward(torch.maximum(y, x, out=y))
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return torch.ops.aten.elu_backward(gradient, 1, 1, 1, True, ctx.saved_tensors[0])


class ELU(nn.Module):
    """On a CPU, torch's own spends longer in expm1 than a narrow convolution takes. exp(x) - 1 does not."""

    def forward(self, x: Tensor) -> Tensor:
        return _ELU.apply(x) if x.device.type == "cpu" else nn.functional.elu(x, inplace=True)
