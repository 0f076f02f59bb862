"""A figure with the numbers behind it, as PDF, PNG and CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from singlab.io.delimited import format_table
from singlab.io.files import atomic, write_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    name: str  # ends its files' names
    figure: "Figure"
    data: Sequence[Sequence[object]]  # the header first

    def write(self, stem: Path, caption: str) -> list[Path]:
        """`caption` says what it was measured on, and goes into every file."""
        *pictures, table = (stem.with_name(f"{stem.name}-{self.name}.{kind}") for kind in ("pdf", "png", "csv"))
        self.figure.supxlabel(caption, fontsize=7, parse_math=False, wrap=True)
        for path in pictures:
            with atomic(path) as partial:
                self.figure.savefig(partial, dpi=150)
        write_text(table, format_table([[*self.data[0], "source"], *([*row, caption] for row in self.data[1:])]))
        return [*pictures, table]


@dataclass(frozen=True)
class Description:
    """What a table that trains nothing shows."""

    corpus: str
    rows: list[list[str]]  # the header first
    plots: Sequence[Plot] = ()


def draw_confusion(axes: "Axes", counts: np.ndarray, names: Sequence[str], title: str) -> None:
    """True classes down and predicted ones across, shaded by their share of each row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (i, j), count in np.ndenumerate(counts):
        axes.text(j, i, str(count), ha="center", va="center", size=8, color="white" if shares[i, j] > 0.6 else "black")
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(range(len(names)), names, parse_math=False, **slanted)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title(title, fontsize=9, parse_math=False)
