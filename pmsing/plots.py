"""A phonation run's pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pmsing.labels import colours
from singlab.io.files import atomic
from singlab.segments import REST, Segment
from singlab.tables.figures import draw_confusion

PLOTTED_SETS = 4


def draw_lanes(axes: Axes, lanes: Mapping[str, Sequence[Segment]], duration: float, labels: Sequence[str]) -> None:
    """One lane of coloured segments for each name, from the top."""
    colour = colours(labels)
    for row, segments in enumerate(lanes.values()):
        spans, own = [(s.onset, s.duration) for s in segments], [colour[s.label] for s in segments]
        axes.broken_barh(spans, (row - 0.4, 0.8), facecolors=own, edgecolor="white", linewidth=0.5)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set(xlim=(0, duration), ylim=(len(lanes) - 0.5, -0.5))


def legend_handles(labels: Sequence[str]) -> list[Patch]:
    return [Patch(color=colours(labels)[label], label=label.replace("$", r"\$")) for label in labels]


def plot_examples(
    path: Path,
    title: str,
    examples: Sequence[tuple[str, np.ndarray, float, Mapping[str, Sequence[Segment]]]],
    labels: Sequence[str],
) -> None:
    """Each example is a name, a (frames, bands) spectrogram in dB, its duration, and its lanes."""
    figure = Figure(figsize=(11, 0.8 + 2.1 * len(examples)), layout="constrained")
    grid = figure.subplots(2 * len(examples), 1, height_ratios=[2, 1] * len(examples))
    for (name, spectrogram, duration, lanes), above, below in zip(examples, grid[::2], grid[1::2], strict=True):
        extent = (0, duration, 0, spectrogram.shape[1])
        floor = spectrogram.max() - 80
        above.imshow(spectrogram.T, origin="lower", aspect="auto", extent=extent, cmap="Greys", vmin=floor)
        above.set(xticks=[], yticks=[], ylabel="feature")
        above.set_title(name, loc="left", fontsize=9, parse_math=False)
        draw_lanes(below, lanes, duration, labels)
    grid[-1].set_xlabel("seconds")
    figure.suptitle(title, parse_math=False, fontsize=11)
    figure.legend(handles=legend_handles(labels), loc="outside lower center", ncols=6, frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)


def plot_confusion(path: Path, title: str, sets: Mapping[str, Mapping[str, Any]]) -> None:
    """A column for each of the first few test sets, with its confusion by frames above that by events."""
    shown = list(sets.items())[:PLOTTED_SETS]
    side = 1.8 + 0.42 * len(shown[0][1]["classes"])
    figure = Figure(figsize=(max(side * len(shown), 6), 2 * side + 0.3), layout="constrained")
    for column, (name, own) in zip(figure.subplots(2, len(shown), squeeze=False).T, shown, strict=True):
        for axes, (unit, absent) in zip(column, {"frames": REST, "events": "no match"}.items(), strict=True):
            draw_confusion(axes, np.array(own[unit]), [absent, *own["classes"][1:]], f"{name}: {unit}")
    figure.suptitle(title, parse_math=False, fontsize=10, wrap=True)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)


def plot_embeddings(path: Path, title: str, panels: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """Each panel shows named sets of (frames, size) embeddings on their first two principal components."""
    figure = Figure(figsize=(5.2 * len(panels), 5), layout="constrained")
    for axes, (name, sets) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        joined = np.concatenate(list(sets.values()))
        components = np.linalg.eigh(np.cov(joined.T))[1][:, [-1, -2]]
        for (label, frames), marker in zip(sets.items(), "ox", strict=True):
            points = (frames[:: max(len(frames) // 800, 1)] - joined.mean(axis=0)) @ components
            axes.scatter(*points.T, s=12, alpha=0.6, marker=marker, linewidths=0.8, label=label.replace("$", r"\$"))
        axes.set(title=name, xlabel="first principal component", ylabel="second principal component")
        axes.legend()
    figure.suptitle(title, parse_math=False, fontsize=11)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
