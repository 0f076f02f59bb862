"""Confidence intervals by resampling recordings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

RESAMPLES = 1000


def resamples(count: int) -> Iterator[np.ndarray]:
    """The indices of each resample of `count` items: always the same, and none for fewer than two."""
    rng = np.random.default_rng(0)
    return (rng.integers(count, size=count) for _ in range(RESAMPLES if count > 1 else 0))


def percentiles(values: Iterable[float | None]) -> list[float] | None:
    defined = [value for value in values if value is not None]
    return np.percentile(defined, [2.5, 97.5]).tolist() if defined else None


def interval(statistic: Callable[[np.ndarray], float | None], count: int) -> list[float] | None:
    """The 95% percentile interval of `statistic`, which takes the indices of a resample of `count` items."""
    return percentiles(map(statistic, resamples(count)))


def follow(scores: Any, steps: Sequence[str]) -> float | None:
    """A score within nested scores, or None if a resample lacks its class."""
    for step in steps:
        scores = (scores or {}).get(step)
    return scores
