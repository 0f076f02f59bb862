"""Layers for padded batches, in which a row's result never depends on its padding.

Tensors are (batch, frames, channels) throughout: the fastest layout for convolutions, and an LSTM's own.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.device import to_device


class Padding:
    """Which frames of a batch are real. The lengths are known on the CPU too, so that a GPU is never waited for."""

    def __init__(self, lengths: Tensor, frames: int, device: torch.device) -> None:
        self._finest, self._factor = lengths.cpu(), 1
        self._place(to_device(self._finest, device), frames)

    def _place(self, lengths: Tensor, frames: int) -> None:
        self.frames, self.device = frames, lengths.device
        self._ends, self._time = lengths.view(-1, 1), torch.arange(frames, device=lengths.device)
        self.mask = (self._time < self._ends)[..., None]  # (batch, frames, 1), true on real frames
        self._real: Tensor | None = None

    @classmethod
    def of(cls, x: Tensor, lengths: Tensor) -> "Padding":
        return cls(lengths, x.shape[1], x.device)

    def coarser(self, factor: int = 2) -> "Padding":
        coarse = object.__new__(Padding)
        coarse._finest, coarse._factor = self._finest, self._factor * factor
        coarse._place((self._ends + factor - 1) // factor, self.frames // factor)
        return coarse

    @property
    def lengths(self) -> Tensor:
        """Each row's real frames, on the CPU."""
        return -(-self._finest // self._factor)

    @property
    def full(self) -> bool:
        """True if there is no padding to handle. Compiled code must serve any batch."""
        return not torch.compiler.is_compiling() and min(self._finest.tolist()) > (self.frames - 1) * self._factor

    def _rows(self, time: Tensor) -> Tensor:
        return (time + torch.arange(len(time), device=self.device)[:, None] * self.frames).flatten()

    def _real_rows(self) -> Tensor:
        if self._real is None:
            real = torch.arange(self.frames) < self.lengths[:, None]
            self._real = to_device(real.flatten().nonzero()[:, 0], self.device)
        return self._real

    def zero(self, x: Tensor) -> Tensor:
        return x if self.full else x * self.mask.to(x.dtype)

    def select(self, x: Tensor) -> Tensor:
        """The real frames alone, as (frames, channels)."""
        return x.flatten(0, 1) if self.full else x.flatten(0, 1).index_select(0, self._real_rows())

    def scatter(self, rows: Tensor) -> Tensor:
        """The inverse of `select`, with zeros as padding."""
        if not self.full:
            rows = rows.new_zeros(self.mask.numel(), rows.shape[1]).index_copy_(0, self._real_rows(), rows)
        return rows.unflatten(0, self.mask.shape[:2])

    def reverse(self, x: Tensor) -> Tensor:
        """Each row backwards within its own length."""
        order = self._rows(torch.where(self.mask[..., 0], self._ends - 1 - self._time, self._time))
        return x.flatten(0, 1).index_select(0, order).view(x.shape)

    def hold(self, x: Tensor) -> Tensor:
        """Each row's last real frame repeated over its padding."""
        if self.full:
            return x
        return x.flatten(0, 1).index_select(0, self._rows(torch.minimum(self._time, self._ends - 1))).view(x.shape)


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


def _masked_batch_norm(norm: Any, x: Tensor, mask: Tensor) -> Tensor:
    """BatchNorm of the real frames with no shape that depends on their number, as CUDA graphs need."""
    count = mask.sum()
    mean = (x.float() * mask).sum(dim=(0, 1)) / count
    variance = ((x - mean).square() * mask).sum(dim=(0, 1)) / count
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1).clamp(min=1), norm.momentum)
        norm.num_batches_tracked += 1
    return ((x - mean) * (variance + norm.eps).rsqrt() * norm.weight + norm.bias).to(x.dtype)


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
        if torch.compiler.is_compiling():
            return padding.zero(_masked_batch_norm(self.norm, _sequence(y), padding.mask).relu())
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
