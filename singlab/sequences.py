"""Layers for padded batches, in which a row's result never depends on its padding.

Tensors are (batch, frames, channels) throughout: the fastest layout for convolutions, and an LSTM's own.
"""

from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Padding:
    """Which frames of a batch are real. Indices are made on the CPU, so that a GPU is never waited for."""

    def __init__(self, lengths: Tensor, frames: int, device: torch.device) -> None:
        self.lengths, self.frames, self.device = lengths.cpu(), frames, device
        self._time = torch.arange(frames)
        self._mask = self._time < self.lengths[:, None]
        self.full = bool(self._mask.all())

    @classmethod
    def of(cls, x: Tensor, lengths: Tensor) -> "Padding":
        return cls(lengths, x.shape[1], x.device)

    def coarser(self, factor: int = 2) -> "Padding":
        return Padding(-(-self.lengths // factor), self.frames // factor, self.device)

    def _rows(self, time: Tensor) -> Tensor:
        rows = time + torch.arange(len(self.lengths))[:, None] * self.frames
        return rows.flatten().to(self.device, non_blocking=True)

    @cached_property
    def mask(self) -> Tensor:
        """(batch, frames, 1), true on real frames."""
        return self._mask[..., None].to(self.device, non_blocking=True)

    @cached_property
    def _real(self) -> Tensor:
        return self._mask.flatten().nonzero()[:, 0].to(self.device, non_blocking=True)

    @cached_property
    def _reversed(self) -> Tensor:
        return self._rows(torch.where(self._mask, self.lengths[:, None] - 1 - self._time, self._time))

    @cached_property
    def _held(self) -> Tensor:
        return self._rows(torch.minimum(self._time, self.lengths[:, None] - 1))

    def zero(self, x: Tensor) -> Tensor:
        return x if self.full else x * self.mask.to(x.dtype)

    def select(self, x: Tensor) -> Tensor:
        """The real frames alone, as (frames, channels)."""
        return x.flatten(0, 1) if self.full else x.flatten(0, 1).index_select(0, self._real)

    def scatter(self, rows: Tensor) -> Tensor:
        """The inverse of `select`, with zeros as padding."""
        if not self.full:
            rows = rows.new_zeros(self._mask.numel(), rows.shape[1]).index_copy_(0, self._real, rows)
        return rows.unflatten(0, self._mask.shape)

    def reverse(self, x: Tensor) -> Tensor:
        """Each row backwards within its own length."""
        return _SelfInverse.apply(x.flatten(0, 1), self._reversed).view(x.shape)

    def hold(self, x: Tensor) -> Tensor:
        """Each row's last real frame repeated over its padding."""
        return x if self.full else x.flatten(0, 1).index_select(0, self._held).view(x.shape)


class _SelfInverse(torch.autograd.Function):
    """A permutation of rows that undoes itself, so that its gradient is a gather and not a slow scatter-add."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, rows: Tensor, order: Tensor) -> Tensor:
        ctx.save_for_backward(order)
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return gradient.index_select(0, ctx.saved_tensors[0]), None  # type: ignore[attr-defined]


def _image(x: Tensor) -> Tensor:
    """The same memory as a channels-last image of height 1."""
    return x.unsqueeze(1).permute(0, 3, 1, 2)


def _sequence(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)


def max_pool(x: Tensor) -> Tensor:
    """Halves the frames of a ReLU's output, whose zero padding never wins."""
    return _sequence(F.max_pool2d(_image(x), (1, 2)))


def upsample(x: Tensor, padding: Padding, factor: int) -> Tensor:
    """Linear interpolation between frame centres. `padding` is that of `x`; the result's is not zeroed."""
    if factor == 1:
        return x
    return _sequence(F.interpolate(_image(padding.hold(x)), scale_factor=(1, factor), mode="bilinear"))


class ConvLayer(nn.Module):
    """Convolution, BatchNorm over the real frames, ReLU. Padding must be zero going in and is coming out.

    With `doubles` the convolution is a transposed one of stride 2, and `padding` is that of the output.
    """

    def __init__(self, inputs: int, outputs: int, kernel_size: int, doubles: bool = False) -> None:
        super().__init__()
        self.doubles = doubles
        self.conv = (nn.ConvTranspose1d if doubles else nn.Conv1d)(inputs, outputs, kernel_size)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        weight, bias, half = self.conv.weight.unsqueeze(2), self.conv.bias, (0, self.conv.kernel_size[0] // 2)
        if not self.norm.training:  # fixed statistics make BatchNorm a part of the convolution
            gain = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()  # type: ignore[operator, union-attr]
            weight = weight * (gain.view(-1, 1, 1) if self.doubles else gain.view(-1, 1, 1, 1))
            bias = (bias - self.norm.running_mean) * gain + self.norm.bias  # type: ignore[operator]
        if self.doubles:
            y = F.conv_transpose2d(_image(x), weight, bias, (1, 2), half, output_padding=(0, 1))
        else:
            y = F.conv2d(_image(x), weight, bias, padding=half)
        if not self.norm.training:
            return padding.zero(_sequence(y).relu())
        rows = padding.select(_sequence(y))
        if len(rows) == 1:  # BatchNorm refuses to train on a single frame
            return padding.scatter(self.norm(rows.expand(2, -1))[:1].relu())
        return padding.scatter(self.norm(rows).relu_())


class ConvBlock(nn.ModuleList):
    def __init__(self, inputs: int, outputs: int, kernel_size: int) -> None:
        super().__init__([ConvLayer(inputs, outputs, kernel_size), ConvLayer(outputs, outputs, kernel_size)])

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        for layer in self:
            x = layer(x, padding)
        return x


class BiRNN(nn.Module):
    """Layers of (bidirectional RNN, linear projection back to `width`).

    The directions are two one-way RNNs, the second on rows reversed within their own lengths. That equals
    packed sequences, which are ten times slower on a CPU.
    """

    def __init__(self, kind: str, width: int, hidden: int, layers: int) -> None:
        super().__init__()
        cell = {"lstm": nn.LSTM, "gru": nn.GRU}[kind]
        self.ahead = nn.ModuleList(cell(width, hidden, batch_first=True) for _ in range(layers))
        self.back = nn.ModuleList(cell(width, hidden, batch_first=True) for _ in range(layers))
        self.project = nn.ModuleList(nn.Linear(2 * hidden, width) for _ in range(layers))

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        for ahead, back, project in zip(self.ahead, self.back, self.project, strict=True):
            x = project(torch.cat([ahead(x)[0], padding.reverse(back(padding.reverse(x))[0])], dim=-1))
        return padding.zero(x)
