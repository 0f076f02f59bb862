"""TG-Critic (section 2) and its ablations (section 3.1)."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.activations import ELU
from singlab.errors import InputError
from singlab.limits import Bands, Few, Width, Widths
from singlab.registry import register
from tgcritic.assessment import CLASSES

SCALES = 3  # T, T/2 and T/4
TIMBRE_SIZE = 512


def _elu(layer: nn.Conv1d | nn.Conv2d | nn.Linear) -> nn.Sequential:
    """With no normalisation anywhere, the initial weights must keep the signal's variance themselves."""
    nn.init.normal_(layer.weight, std=(1.5 / layer.weight[0].numel()) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return nn.Sequential(layer, ELU())


def _convs(inputs: int, width: int, count: int) -> nn.Sequential:
    """3×3 convolutions over (batch, channels, time, frequency), then half the frequencies."""
    layers = [_elu(nn.Conv2d(width if i else inputs, width, 3, padding=1)) for i in range(count)]
    return nn.Sequential(*layers, nn.AvgPool2d((1, 2)))


def _rescale(x: Tensor, steps: int) -> Tensor:
    """Time goes `steps` scales coarser by averaging, or finer by repeating."""
    if steps > 0:
        return F.avg_pool2d(x, (2**steps, 1))
    return F.interpolate(x, scale_factor=(2**-steps, 1), mode="nearest") if steps else x


class Fusion(nn.Module):
    """Brings all scales to one, joins them, and mixes their channels."""

    def __init__(self, width: int, scale: int) -> None:
        super().__init__()
        self.scale, self.mix = scale, _elu(nn.Conv2d(SCALES * width, width, 1))

    def forward(self, scales: Sequence[Tensor]) -> Tensor:
        """The same as a 1×1 convolution of the joined scales, but a coarser one is mixed before it is repeated."""
        conv: Any = self.mix[0]
        weights, total = conv.weight.flatten(1).chunk(SCALES, dim=1), conv.bias
        for k in reversed(range(SCALES)):
            rows = _rescale(scales[k], max(self.scale - k, 0)).permute(0, 2, 3, 1)
            if k == SCALES - 1:
                total = F.linear(rows, weights[k], total)
            else:  # in place, each frame so far to those that it covers
                total, coarser = F.linear(rows, weights[k]), total
                total.view(len(total), coarser.shape[1], -1, *total.shape[2:]).add_(coarser[:, :, None])
        return self.mix[1](total.permute(0, 3, 1, 2))


class HighResolutionTrunk(nn.Module):
    """Stages that each process three time scales apart and then let them exchange what they found."""

    def __init__(self, widths: Sequence[int], convs: int) -> None:
        super().__init__()
        pairs = list(zip([1, *widths], widths, strict=False))
        self.convs = nn.ModuleList(nn.ModuleList(_convs(a, b, convs) for _ in range(SCALES)) for a, b in pairs)
        self.fusions = nn.ModuleList(nn.ModuleList(Fusion(width, k) for k in range(SCALES)) for width in widths)
        self.last = Fusion(widths[-1], 0)

    def forward(self, x: Tensor) -> Tensor:
        scales = [_rescale(x, k) for k in range(SCALES)]
        for convs, fusions in zip(self.convs, self.fusions, strict=True):
            scales = [conv(scale) for conv, scale in zip(convs, scales, strict=True)]  # type: ignore[call-overload]
            scales = [fusion(scales) for fusion in fusions]  # type: ignore[attr-defined]
        return self.last(scales)


class CQTBranch(nn.Module):
    """A trunk, a convolution in time over all that is left of the frequencies, and the mean over time."""

    def __init__(self, trunk: nn.Module, inputs: int, size: int) -> None:
        super().__init__()
        self.trunk, self.temporal = trunk, _elu(nn.Conv1d(inputs, size, 5, padding=2))

    def forward(self, cqt: Tensor) -> Tensor:
        # Strides that mark even the one input channel as channels-last, so that every layer stays in that layout.
        x = self.trunk(cqt.unsqueeze(-1).permute(0, 3, 1, 2))
        return self.temporal(x.permute(0, 2, 3, 1).flatten(2).transpose(1, 2)).float().mean(dim=2)


@register("tgcritic")
class TGCritic(nn.Module):
    """`branch: simple` is TG-Simple and `none` the timbre-only MLP. Without `timbre` it is CQT-Only."""

    def __init__(
        self,
        bins: Bands = 96,
        branch: Literal["high_resolution", "simple", "none"] | None = "high_resolution",
        widths: Widths = (16, 32, 64),
        convs: Few = 3,
        simple_widths: Widths = (64, 208, 96),
        timbre: bool = True,
        timbre_width: Width = 256,
        size: Width = 64,
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0,
    ) -> None:
        super().__init__()
        stages = simple_widths if branch == "simple" else widths
        if not stages or not bins >> len(stages):
            raise InputError(f"the widths must name 1 to {bins.bit_length() - 1} stages, which each halve the bins")
        self.size, self.dropout = size, nn.Dropout(dropout)
        self.branch: CQTBranch | None = None
        if branch == "simple":
            trunk = nn.Sequential(*(_convs(a, b, 1) for a, b in zip([1, *stages], stages, strict=False)))
            self.branch = CQTBranch(trunk, stages[-1] * (bins >> len(stages)), size)
        elif branch == "high_resolution":
            self.branch = CQTBranch(HighResolutionTrunk(stages, convs), stages[-1] * (bins >> len(stages)), size)
        elif not timbre:
            raise InputError("a critic needs a CQT branch, timbre, or both")
        self.timbre = None
        if timbre:
            self.timbre = nn.Sequential(_elu(nn.Linear(TIMBRE_SIZE, timbre_width)), _elu(nn.Linear(timbre_width, size)))
        self.head = _head(size * (timbre + (self.branch is not None)), size)

    def embed(self, cqt: Tensor) -> Tensor:
        """(batch, frames, bins) → the CQT branch's output, which is empty if there is none."""
        return cqt.new_zeros(len(cqt), 0) if self.branch is None else self.branch(cqt)

    def classify(self, embedding: Tensor, timbre: Tensor) -> Tensor:
        if self.timbre is not None:
            embedding = torch.cat([embedding, self.timbre(self.dropout(timbre))], dim=1)
        return self.head(embedding).float()

    def forward(self, cqt: Tensor, timbre: Tensor) -> Tensor:
        """CQT windows and normalised timbre vectors (batch, 512) → logits (batch, 3)."""
        return self.classify(self.embed(cqt), timbre)

    def first_step(self) -> nn.Module:
        """What the first of the two steps trains: this network's own CQT branch, under a head of its own."""
        assert self.branch is not None
        return _BranchAlone(self.branch, _head(self.size, self.size))


def _head(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(_elu(nn.Linear(inputs, size)), nn.Linear(size, len(CLASSES)))


class _BranchAlone(nn.Module):
    def __init__(self, branch: CQTBranch, head: nn.Module) -> None:
        super().__init__()
        self.branch, self.head = branch, head

    def forward(self, cqt: Tensor, timbre: Tensor) -> Tensor:
        return self.head(self.branch(cqt)).float()
