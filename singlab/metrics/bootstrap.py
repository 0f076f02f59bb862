"""Confidence intervals by resampling recordings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

RESAMPLES = 1000


def interval(statistic: Callable[[np.ndarray], float | None], count: int) -> list[float] | None:
    """The 95% percentile interval of `statistic`, which takes the indices of a resample of `count` items."""
    if count < 2:
        return None
    rng = np.random.default_rng(0)
    values = [statistic(rng.integers(count, size=count)) for _ in range(RESAMPLES)]
    defined = [value for value in values if value is not None]
    return np.percentile(defined, [2.5, 97.5]).tolist() if defined else None


def follow(scores: Any, steps: Sequence[str]) -> float | None:
    """A score within nested scores, or None if a resample lacks its class."""
    for step in steps:
        scores = (scores or {}).get(step)
    return scores
