"""What a detector returns."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pmsing.labels import MODES
from singlab.segments import REST, Segment, to_frames

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Detection(list[Segment]):
    """One recording's segments in order of time. The gaps between them are rest.

    Attributes
    ----------
    duration
        Of the recording, in seconds.
    labels
        The model's, besides rest.
    probabilities
        (frames, classes), where class 0 is rest and the others are the `labels`.
    hop
        The seconds from one frame to the next.
    left_out
        The stretches that are rest because they are not singing, each labelled with what it is.

    Examples
    --------
    >>> segments = pmsing.Detector.load()("song.m4a")
    >>> onsets = [segment.onset for segment in segments if segment.label == "breathy"]
    >>> list(segments.seconds_by_mode())
    ['breathy', 'neutral', 'pressed']
    """

    def __init__(
        self,
        segments: Iterable[Segment],
        duration: float,
        labels: Sequence[str] = MODES,
        probabilities: np.ndarray | None = None,
        hop: float = 0.01,
        left_out: Sequence[Segment] = (),
    ) -> None:
        super().__init__(segments)
        self.duration, self.labels, self.hop, self.left_out = duration, tuple(labels), hop, list(left_out)
        self.probabilities = np.zeros((0, len(labels) + 1)) if probabilities is None else probabilities

    @property
    def times(self) -> np.ndarray:
        """The middle of each frame, in seconds."""
        return (np.arange(len(self.probabilities)) + 0.5) * self.hop

    @cached_property
    def classes(self) -> np.ndarray:
        """Each frame's class by the segments."""
        return to_frames(self, (REST, *self.labels), len(self.probabilities), self.hop)

    @cached_property
    def pressedness(self) -> np.ndarray:
        """Per frame, from -1 (surely breathy) to 1 (surely pressed): the difference of those two modes' probabilities.

        It is NaN in rests, and everywhere for a model that lacks either label.
        """
        if not {"breathy", "pressed"} <= set(self.labels):
            return np.full(len(self.probabilities), np.nan)
        modes = self.probabilities[:, 1:]
        difference = modes[:, self.labels.index("pressed")] - modes[:, self.labels.index("breathy")]
        return np.where(self.classes > 0, difference / np.maximum(modes.sum(axis=1), 1e-12), np.nan)

    def seconds_by_mode(self) -> dict[str, float]:
        """The time in each label."""
        return {mode: round(sum(s.duration for s in self if s.label == mode), 6) for mode in self.labels}

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row per segment."""
        import pandas

        rows = [(s.onset, s.offset, s.label, s.confidence) for s in self]
        return pandas.DataFrame(rows, columns=["onset", "offset", "label", "confidence"])

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """The segments on a timeline, in a new figure unless `axes` are given."""
        from matplotlib import pyplot

        from pmsing.plots import draw_lanes, legend_handles

        axes = axes or pyplot.subplots(figsize=(11, 1.6), layout="constrained")[1]
        draw_lanes(axes, {"detected": self}, self.duration, self.labels)
        axes.set_xlabel("seconds")
        axes.legend(
            handles=legend_handles(self.labels), loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False
        )
        return axes
