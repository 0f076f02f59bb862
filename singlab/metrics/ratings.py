"""Accuracy, precision, recall and Pearson's correlation of rated recordings (section 3 of the TG-Critic paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from singlab.metrics.bootstrap import Units, bounds, count_units, follow, resamples


def pearson(x: np.ndarray, y: np.ndarray) -> float | None:
    """None where it is undefined, as when either side is constant."""
    if len(x) < 2 or not np.ptp(x) or not np.ptp(y):
        return None
    x, y = x - x.mean(), y - y.mean()
    return float(np.clip((x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum()), -1, 1))


@dataclass(frozen=True)
class Verdicts:
    """A row per recording: true class, predicted class, true score, predicted score. NaN is unknown."""

    labels: Sequence[str]  # classes are indices into these
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray) -> "Verdicts":
        return Verdicts(self.labels, self.rows.take(index, axis=0))

    def counted(self, steps: Sequence[str]) -> np.ndarray:
        """Which recordings bear on the score at `steps`, such as ("per_class", "A", "recall")."""
        true, predicted, true_score, predicted_score = self.rows.T
        if steps[0] == "pearson":
            return ~np.isnan(true_score + predicted_score)
        known = ~np.isnan(true + predicted)
        if steps[0] == "per_class":
            known &= (true if steps[2] == "recall" else predicted) == self.labels.index(steps[1])
        return known

    def scores(self) -> dict[str, Any]:
        size, scored = len(self.labels), self.counted(["pearson"])
        cells = (self.rows[:, 0] * size + self.rows[:, 1])[self.counted(["accuracy"])]
        confusion = np.bincount(cells.astype(int), minlength=size * size).reshape(size, size)
        hits, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        return {
            "accuracy": float(hits.sum() / len(cells)) if len(cells) else None,
            "pearson": pearson(self.rows[:, 2][scored], self.rows[:, 3][scored]),
            "per_class": {
                label: {
                    "precision": float(hits[i] / predicted[i]) if predicted[i] else None,
                    "recall": float(hits[i] / true[i]) if true[i] else None,
                }
                for i, label in enumerate(self.labels)
            },
            "confusion": confusion.tolist(),  # true classes down, predicted across
            "recordings": len(self),
        }

    def scores_with_intervals(self, singers: Sequence[str] | None = None, folds: bool = False) -> dict[str, Any]:
        """The intervals resample `singers`, one for each row, or else the recordings. `folds` are pooled ones."""
        units: Units = len(self) if singers is None else singers
        resampled = [self[index].scores() for index in resamples(units)]

        def of(*steps: str) -> list[float] | None:
            values, support = [follow(scores, steps) for scores in resampled], count_units(units, self.counted(steps))
            return bounds(values, support, cross_validated=folds and steps == ("pearson",))

        scores: dict[str, Any] = self.scores() | {f"{name}_interval": of(name) for name in ("accuracy", "pearson")}
        for label, own in scores["per_class"].items():
            own |= {f"{name}_interval": of("per_class", label, name) for name in ("precision", "recall")}
        return scores | {"independent_units": count_units(units)}
