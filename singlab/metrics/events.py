"""F-score, error rate and frame accuracy of detected segments (section 4.1 of the P-Net paper)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from singlab.metrics.matching import match_paper, match_released, without_ignored
from singlab.segments import IGNORE, REST, Segment, frame_at

RULES = {"paper": match_paper, "released": match_released}
TOLERANCE = {"paper": 0.1, "released": 0.25}  # seconds
FRAME_SECONDS = 0.01

Pair = tuple[Sequence[Segment], Sequence[Segment]]  # one recording's reference and estimate


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


@dataclass(frozen=True)
class Tally:
    """Counts per recording, from which every score follows. Indexing picks recordings, as a bootstrap does."""

    rule: str
    tolerance: float
    labels: tuple[str, ...]
    events: np.ndarray  # (recordings, labels, 3): true positives, false positives, false negatives
    frames: np.ndarray  # (recordings, 2): right, all

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, index: np.ndarray) -> "Tally":
        return Tally(self.rule, self.tolerance, self.labels, self.events[index], self.frames[index])

    def counted(self, steps: Sequence[str]) -> np.ndarray:
        """Which recordings bear on the score at `steps`, such as ("per_class", "breathy", "f_score")."""
        if steps[0] == "per_class":
            return self.events[:, self.labels.index(steps[1])].sum(axis=1) > 0
        return self.frames[:, 1] > 0 if steps[0] == "frame_accuracy" else self.events.sum(axis=(1, 2)) > 0

    def scores(self) -> dict[str, Any]:
        """Fractions. A score with nothing to count, such as an error rate without events, is None."""
        per_class: dict[str, dict[str, Any]] = {
            label: {
                "f_score": 2 * tp / (2 * tp + fp + fn),
                "precision": _ratio(tp, tp + fp),
                "recall": _ratio(tp, tp + fn),
                **{"tp": tp, "fp": fp, "fn": fn},
            }
            for label, (tp, fp, fn) in zip(self.labels, self.events.sum(axis=0).tolist(), strict=True)
            if 2 * tp + fp + fn
        }
        tp, fp, fn = self.events.sum(axis=1).T  # per recording
        errors, events = np.maximum(fn, fp), tp + fn
        if self.rule == "released":
            error_rate = _ratio((errors[events > 0] / events[events > 0]).sum(), (events > 0).sum())
        else:
            error_rate = _ratio(errors.sum(), events.sum())
        return {
            "f_score": _ratio(sum(scores["f_score"] for scores in per_class.values()), len(per_class)),
            "error_rate": error_rate,
            "substitutions": int(np.minimum(fn, fp).sum()),
            "deletions": int(np.maximum(fn - fp, 0).sum()),
            "insertions": int(np.maximum(fp - fn, 0).sum()),
            "frame_accuracy": _ratio(*self.frames.sum(axis=0)),
            "per_class": per_class,
            "events": int(events.sum()),
            "recordings": len(self),
            "rule": self.rule,
            "tolerance": self.tolerance,
        }


def frame_confusion(pair: Pair, classes: Sequence[str], duration: float | None) -> np.ndarray:
    """The frames that are not ignored, by true and detected class. An estimate's own `ignore` is an extra column.

    They are counted between edges, so that length costs nothing.
    """
    spans = [[(frame_at(s.onset, FRAME_SECONDS), frame_at(s.offset, FRAME_SECONDS)) for s in x] for x in pair]
    last = frame_at(duration or 0, FRAME_SECONDS)
    edges = np.unique([0, last, *(edge for side in spans for span in side for edge in span)])
    index = {name: i for i, name in enumerate((*classes, IGNORE))}
    painted = np.zeros((2, len(edges) - 1), int)
    for row, segments, side in zip(painted, pair, spans, strict=True):
        for segment, (first, end) in zip(segments, np.searchsorted(edges, side).tolist(), strict=True):
            row[first:end] = index[segment.label]
    counts = np.zeros((len(index), len(index)), int)
    np.add.at(counts, tuple(painted), np.diff(edges))
    return counts[:-1]


def tally(
    pairs: Sequence[Pair],
    labels: Sequence[str],
    rule: str = "paper",
    tolerance: float | None = None,
    durations: Sequence[float] | None = None,
) -> Tally:
    """Counts each recording's hits and errors. Without `durations`, frames end with the last segment."""
    tolerance = TOLERANCE[rule] if tolerance is None else tolerance
    events, frames = np.zeros((len(pairs), len(labels), 3), int), np.zeros((len(pairs), 2), int)
    for i, pair in enumerate(pairs):
        reference, estimate = without_ignored(*pair, sliver=tolerance)
        matched = RULES[rule](reference, estimate, tolerance)
        hits = Counter(s.label for s, match in zip(reference, matched.tolist(), strict=True) if match >= 0)
        true, found = Counter(s.label for s in reference), Counter(s.label for s in estimate)
        events[i] = [(hits[label], found[label] - hits[label], true[label] - hits[label]) for label in labels]
        counts = frame_confusion(pair, (REST, *labels), durations[i] if durations else None)
        frames[i] = counts.trace(), counts.sum()
    return Tally(rule, tolerance, tuple(labels), events, frames)
