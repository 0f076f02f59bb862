"""P-Net Lite's network: a small one for each frame, then dilated convolutions in place of recurrence."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from pmsing.labels import CLASSES
from singlab.limits import Few, Size, Width, Widths
from singlab.registry import register
from singlab.sequences import Padding


class DilatedBlock(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.norm, self.conv = dilation, nn.LayerNorm(width), nn.Conv1d(width, width, 3)

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        image = padding.zero(self.norm(x)).unsqueeze(1).permute(0, 3, 1, 2)
        y = F.conv2d(image, self.conv.weight.unsqueeze(2), self.conv.bias, 1, (0, self.dilation), (1, self.dilation))
        return x + y.permute(0, 2, 3, 1).squeeze(1).relu()


@register("lite")
class LiteNet(nn.Module):
    def __init__(
        self,
        input_size: Size,
        frame_width: Width = 128,
        width: Width = 64,
        dilations: Widths = (1, 2, 4, 8, 16, 1),
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0,
        n_classes: Few = len(CLASSES),
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.stride = 8  # nothing is pooled, but few distinct batch shapes are faster
        self.dropout = nn.Dropout(dropout)
        self.frames = nn.Sequential(
            nn.Linear(input_size, frame_width),
            nn.ReLU(inplace=True),
            nn.Linear(frame_width, frame_width),
            nn.ReLU(inplace=True),
            nn.Linear(frame_width, width),
        )
        self.blocks = nn.ModuleList(DilatedBlock(width, dilation) for dilation in dilations)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_classes))

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        x = self.frames(self.dropout(x))
        for block in self.blocks:
            x = block(x, padding)
        return self.head(x).float().softmax(dim=-1)
