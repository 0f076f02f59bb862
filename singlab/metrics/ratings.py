"""Accuracy, precision, recall and Pearson's correlation of rated recordings (section 3 of the TG-Critic paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from singlab.metrics.bootstrap import follow, percentiles, resamples


def pearson(x: np.ndarray, y: np.ndarray) -> float | None:
    """None where it is undefined, as when either side is constant."""
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 1 and np.ptp(x) and np.ptp(y) else None


@dataclass(frozen=True)
class Verdicts:
    """A row per recording: true class, predicted class, true score, predicted score. NaN is unknown."""

    labels: Sequence[str]  # classes are indices into these
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray) -> "Verdicts":
        return Verdicts(self.labels, self.rows[index])

    def scores(self) -> dict[str, Any]:
        classes, values = (part[~np.isnan(part).any(axis=1)] for part in (self.rows[:, :2], self.rows[:, 2:]))
        confusion = np.zeros((len(self.labels), len(self.labels)), int)
        np.add.at(confusion, tuple(classes.astype(int).T), 1)
        hits, true, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        return {
            "accuracy": float(hits.sum() / len(classes)) if len(classes) else None,
            "pearson": pearson(*values.T),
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

    def scores_with_intervals(self) -> dict[str, Any]:
        resampled = [self[index].scores() for index in resamples(len(self))]

        def of(*steps: str) -> list[float] | None:
            return percentiles(follow(scores, steps) for scores in resampled)

        scores: dict[str, Any] = self.scores() | {f"{name}_interval": of(name) for name in ("accuracy", "pearson")}
        for label, own in scores["per_class"].items():
            own |= {f"{name}_interval": of("per_class", label, name) for name in ("precision", "recall")}
        return scores
