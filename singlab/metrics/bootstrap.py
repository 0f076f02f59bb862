"""Confidence intervals by resampling independent units, such as songs or singers, each with all of its items."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

RESAMPLES = 1000
FEWEST_UNITS = 5  # fewer cannot show how much units differ

Statistic = Callable[[np.ndarray], float | None]  # from the indices of some items to their score
Units = int | Sequence[str]  # each item's unit, or the number of items if each is a unit of its own


class Resampled(NamedTuple):
    """A run's score as a function of its test items."""

    items: list[str]
    units: list[str]  # each item's
    support: int  # the units that bear on the score: for a class's recall, those in which the class occurs
    score: Statistic
    cross_validated: bool = False  # see `bounds`


def _numbered(units: Units) -> np.ndarray:
    return np.arange(units) if isinstance(units, int) else np.unique(list(units), return_inverse=True)[1]


def count_units(units: Units, counted: np.ndarray | slice = slice(None)) -> int:
    """The number of units that have one of the `counted` items."""
    return len(np.unique(_numbered(units)[counted]))


def resamples(units: Units) -> Iterator[np.ndarray]:
    """The items of each resample of the units. They are always the same, so that two models' scores pair."""
    numbers, count, rng = _numbered(units), count_units(units), np.random.default_rng(0)
    items = np.arange(len(numbers))
    for _ in range(RESAMPLES if count >= FEWEST_UNITS else 0):
        times_drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        yield np.repeat(items, times_drawn[numbers])


def bounds(values: Iterable[float | None], support: int, cross_validated: bool = False) -> list[float] | None:
    """The 95% expanded percentile interval (Hesterberg 2015) of a score's resampled values.

    Plain percentiles are too narrow for a few units, so these lie as far out as Student's t does. There is no
    interval from fewer than five units, or where all of them agree: the resamples then say nothing.

    `cross_validated` is for a correlation over pooled folds. Each unit is then tested and also trained
    on, which doubles the variance that resampling sees. And a fold of high ratings leaves low ones to train on, which
    pulls a correlation below 0 with no fault in the model, so the interval never ends below 0.
    """
    from scipy.special import ndtr, stdtrit

    defined = [value for value in values if value is not None]
    if support < FEWEST_UNITS or not defined or np.ptp(defined) < 1e-9:
        return None
    deviations = -np.sqrt(support / (support - 1)) * stdtrit(support - 1, 0.025)
    if not cross_validated:
        return np.quantile(defined, ndtr([-deviations, deviations])).tolist()
    fisher = np.arctanh(np.clip(defined, -0.999, 0.999))
    low, high = np.tanh(np.median(fisher) + np.sqrt(2) * deviations * fisher.std() * np.array([-1, 1])).tolist()
    return [low, max(high, 0.0)]


def interval(
    statistic: Statistic, units: Units, support: int | None = None, cross_validated: bool = False
) -> list[float] | None:
    """The 95% interval of `statistic`. `support` is as in `Resampled`, and by default all of the units."""
    support = count_units(units) if support is None else support
    return bounds(map(statistic, resamples(units)), support, cross_validated)


def follow(scores: Any, steps: Sequence[str]) -> float | None:
    """A score within nested scores, or None if a resample lacks its class."""
    for step in steps:
        scores = (scores or {}).get(step)
    return scores
