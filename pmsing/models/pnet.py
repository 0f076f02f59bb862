"""P-Net (section 3.1): an encoder, a decoder and the coarse-to-fine ensemble."""

from collections.abc import Sequence
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from pmsing.labels import CLASSES
from singlab.errors import InputError
from singlab.limits import Few, Size, Width, Widths
from singlab.registry import register
from singlab.sequences import BiRNN, ConvBlock, ConvLayer, Padding, max_pool, upsample


class Encoder(nn.ModuleList):
    """A block per scale, each at half the frame rate of the one before. The last is the bottleneck."""

    compiled_in_parts = True  # torch's compiler fails on a length that varies and is then halved

    def __init__(self, input_size: int, widths: Sequence[int], kernel_size: int) -> None:
        super().__init__(ConvBlock(a, b, kernel_size) for a, b in zip([input_size, *widths], widths, strict=False))

    def forward(self, x: Tensor, paddings: Sequence[Padding]) -> list[Tensor]:
        embeddings: list[Tensor] = []
        for block, padding in zip(self, paddings, strict=True):
            embeddings.append(block(max_pool(embeddings[-1]) if embeddings else x, padding))
        return embeddings


class DecoderBlock(nn.Module):
    """Doubles the frame rate and joins the encoder's output of that scale, if `skip` is not 0 channels."""

    def __init__(
        self, inputs: int, skip: int, width: int, kernel_size: int, transposed: bool, rnn: BiRNN | None
    ) -> None:
        super().__init__()
        self.transposed, self.skip, self.rnn = transposed, skip > 0, rnn
        self.first = ConvLayer(inputs + skip * (not transposed), width, kernel_size, doubles=transposed)
        self.second = ConvLayer(width + skip * transposed, width, kernel_size)

    def forward(self, x: Tensor, skip: Tensor, coarse: Padding, fine: Padding) -> Tensor:
        x = self.first(x, fine) if self.transposed else fine.zero(upsample(x, coarse, 2))
        if self.skip:
            x = torch.cat([x.to(skip.dtype), skip], dim=-1)
        x = self.second(x if self.transposed else self.first(x, fine), fine)
        return x if self.rnn is None else x + self.rnn(x, fine)


class CoarseToFineEnsemble(nn.Module):
    """Eq. 1: the weighted mean of each scale's class probabilities, upsampled to the frame rate.

    With `logits`, the scales are mixed before the softmax, as in the authors' code.
    """

    def __init__(self, weights: Sequence[float], logits: bool) -> None:
        super().__init__()
        self.weights, self.logits = [weight / sum(weights) for weight in weights], logits

    def forward(self, scores: dict[int, Tensor], paddings: Sequence[Padding]) -> Tensor:
        with torch.autocast(paddings[0].device.type, enabled=False):
            parts = [
                self.weights[k] * upsample(x.float() if self.logits else x.float().softmax(-1), paddings[k], 2**k)
                for k, x in scores.items()
            ]
            mixed = torch.stack(parts).sum(dim=0)
            return mixed.softmax(dim=-1) if self.logits else mixed


@register("pnet")
class PNet(nn.Module):
    """The paper's layout and the authors' released one. `depth` is the paper's B.

    `encoder_widths` (the blocks, then the bottleneck) and `ensemble_weights` run from fine to coarse. A list
    that is too long for `depth` is cut, and one that is too short repeats its last value.
    """

    def __init__(
        self,
        input_size: Size = 384,
        depth: Few = 5,
        encoder_widths: Widths = (256, 256, 256, 128, 128, 128),
        decoder_width: Width = 128,
        kernel_size: Few = 5,
        skip_connections: bool = True,
        upsampling: Literal["transposed", "linear"] = "transposed",
        rnn: Literal["lstm", "gru", "none"] | None = "lstm",
        rnn_placement: Literal["per_block", "shared"] = "per_block",
        rnn_size: Width = 128,
        rnn_layers: Few = 1,
        ensemble: Literal["probabilities", "logits"] = "probabilities",
        ensemble_weights: tuple[NonNegativeFloat, ...] = (1.0,),
        n_classes: Few = len(CLASSES),
    ) -> None:
        super().__init__()
        if kernel_size % 2 == 0:
            raise InputError(f"kernel_size must be odd, not {kernel_size}")
        if depth > 10:
            raise InputError(f"depth must be at most 10, not {depth}")
        if not encoder_widths or not any(ensemble_weights[:depth]):
            raise InputError("encoder_widths needs a width, and ensemble_weights a weight above 0")
        widths = [*encoder_widths, *encoder_widths[-1:] * depth][: depth + 1]
        weights = [*ensemble_weights, *ensemble_weights[-1:] * depth][:depth]
        self.input_size, self.widths = input_size, widths
        self.stride = 2**depth  # batches are padded, and chunks start, on multiples of this

        def make_rnn(placement: str) -> BiRNN | None:
            wanted = rnn not in (None, "none") and rnn_placement == placement
            return BiRNN(str(rnn), decoder_width, rnn_size, rnn_layers) if wanted else None

        self.encoder = Encoder(input_size, widths, kernel_size)
        self.blocks = nn.ModuleList(
            DecoderBlock(
                widths[-1] if k == depth - 1 else decoder_width,
                widths[k] * skip_connections,
                decoder_width,
                kernel_size,
                upsampling == "transposed",
                make_rnn("per_block"),
            )
            for k in range(depth)
        )
        self.shared_rnn = make_rnn("shared")
        self.heads = nn.ModuleList(nn.Linear(decoder_width, n_classes) for _ in range(depth))
        self.ensemble = CoarseToFineEnsemble(weights, logits=ensemble == "logits")

    def encode(self, x: Tensor, padding: Padding) -> tuple[list[Tensor], list[Padding]]:
        """The encoder's output at each scale, from fine to the bottleneck, with each one's padding."""
        paddings = [padding]
        for _ in self.blocks:
            paddings.append(paddings[-1].coarser())
        return self.encoder(x, paddings), paddings

    def decode(self, embeddings: Sequence[Tensor], paddings: Sequence[Padding]) -> Tensor:
        scores, x = {}, embeddings[-1]
        used = [k for k, weight in enumerate(self.ensemble.weights) if weight]
        for k in reversed(range(used[0], len(self.blocks))):
            y = x = self.blocks[k](x, embeddings[k], paddings[k + 1], paddings[k])
            if k in used:
                if self.shared_rnn is not None:  # feeds the heads alone; all but the finest through a ReLU
                    y = self.shared_rnn(x, paddings[k])
                    y = y.relu() if k else y
                scores[k] = self.heads[k](y)
        return self.ensemble(scores, paddings)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        """(batch, frames, input_size), zero where padded → class probabilities (batch, frames, classes) in fp32."""
        return self.decode(*self.encode(x, padding))
