"""The Smoothing-CRNN baseline (section 4.2), reconstructed. The smoothing is the decoder's."""

from typing import Literal

from torch import Tensor, nn

from pmsing.labels import CLASSES
from singlab.errors import InputError
from singlab.limits import Few, Size, Width, Widths
from singlab.registry import register
from singlab.sequences import BiRNN, ConvBlock, Padding


@register("crnn")
class CRNN(nn.Module):
    """Blocks of two convolutions, then RNN layers, all at the frame rate and with no ensemble.

    The defaults have P-Net's 22 convolutions and 5 RNN layers. With `residual`, a block that keeps its width
    adds to its input, as the RNN layers always do.
    """

    def __init__(
        self,
        input_size: Size = 384,
        widths: Widths = (256, 256, 256, 128, 128, 128, 128, 128, 128, 128, 128),
        kernel_size: Few = 5,
        residual: bool = True,
        rnn: Literal["lstm", "gru", "none"] | None = "lstm",
        rnn_size: Width = 128,
        rnn_layers: Few = 5,
        n_classes: Few = len(CLASSES),
    ) -> None:
        super().__init__()
        if kernel_size % 2 == 0 or not widths:
            raise InputError(f"kernel_size must be odd, and widths not empty; they are {kernel_size} and {widths}")
        self.input_size, self.residual = input_size, residual
        self.stride = 32  # nothing is pooled, but few distinct batch shapes are faster
        self.blocks = nn.ModuleList(
            ConvBlock(a, b, kernel_size) for a, b in zip([input_size, *widths], widths, strict=False)
        )
        layers = 0 if rnn in (None, "none") else rnn_layers
        self.rnns = nn.ModuleList(BiRNN(str(rnn), widths[-1], rnn_size, 1) for _ in range(layers))
        self.head = nn.Linear(widths[-1], n_classes)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        for block in self.blocks:
            y = block(x, padding)
            x = x + y if self.residual and x.shape == y.shape else y
        for rnn in self.rnns:
            x = x + rnn(x, padding)
        return self.head(x).float().softmax(dim=-1)
