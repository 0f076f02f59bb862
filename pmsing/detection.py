"""What a detector returns."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pmsing.labels import MODES
from singlab.segments import Segment

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


class Detection(list[Segment]):
    """One recording's segments in order of time. The gaps between them are rest."""

    def __init__(self, segments: Iterable[Segment], duration: float, labels: Sequence[str] = MODES) -> None:
        super().__init__(segments)
        self.duration = duration  # of the recording
        self.labels = tuple(labels)  # the model's, besides rest

    def seconds_by_mode(self) -> dict[str, float]:
        return {mode: round(sum(s.duration for s in self if s.label == mode), 6) for mode in self.labels}

    def to_dataframe(self) -> "pandas.DataFrame":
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
