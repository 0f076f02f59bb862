"""The quality classes, and what a critic returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from singlab.errors import InputError
from tgcritic.reasons import Reasons

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes

CLASSES = ("A", "M", "I")
NAMES = ("Awesome", "Mediocre", "Inferior")
WEIGHTS = (1.0, 0.5, 0.0)  # of the classes' probabilities in the weighted score (section 3.2)


def label_of(score: float) -> str:
    """The class whose weight is nearest: Awesome from 0.75, and Inferior below 0.25.

    That is the likeliest class when the doubt is between two neighbours, and it never goes against the scores' order.
    """
    return CLASSES[(score < 0.75) + (score < 0.25)]


class TooLittleSinging(InputError):
    """A recording that gets no score, since no 3 s of it are mostly singing. It is an `InputError`.

    Examples
    --------
    >>> (result,) = tgcritic.Critic.load("RUN/model").many([(np.zeros(80000), 16000)])
    >>> isinstance(result, tgcritic.TooLittleSinging)
    True
    """


class CurvePoint(NamedTuple):
    """One window, in seconds, and its weighted score."""

    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Assessment:
    """What a `Critic` makes of one recording.

    Attributes
    ----------
    label
        A, M or I, by the score.
    probabilities
        Of each of those classes.
    score
        From 0 (surely Inferior) to 1 (surely Awesome).
    curve
        The windows that hold singing, each with its own score.
    reasons
        Intonation, steadiness, vibrato and tone, and the weakest passages. They are measured apart from the score.

    Examples
    --------
    >>> result = tgcritic.Critic.load("RUN/model")("song.m4a")
    >>> verdict = f"{result.label} ({result.score:.2f}), weakest in {result.reasons.weakest}"
    """

    label: str
    probabilities: dict[str, float]
    score: float
    curve: Sequence[CurvePoint]
    reasons: Reasons | None = None

    @property
    def likeliest(self) -> str:
        """The class of highest probability, by which the paper measures accuracy."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    def to_dataframe(self) -> "pandas.DataFrame":
        """The evaluation curve."""
        import pandas

        return pandas.DataFrame(self.curve)

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """The evaluation curve, in a new figure unless `axes` are given."""
        from matplotlib import pyplot

        axes = axes or pyplot.subplots(figsize=(11, 2.6), layout="constrained")[1]
        axes.plot([(p.start + p.end) / 2 for p in self.curve], [p.score for p in self.curve], "o-", label="window")
        axes.axhline(self.score, color="grey", linestyle=":", label=f"song: {self.label}")
        axes.set(xlim=(0, self.curve[-1].end), ylim=(-0.03, 1.03), xlabel="seconds", ylabel="score")
        axes.legend()
        return axes
