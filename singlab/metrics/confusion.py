"""Which classes are taken for which, by frames and by events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from singlab.metrics.events import Pair, frame_confusion
from singlab.metrics.matching import match_paper, without_ignored
from singlab.segments import REST, Segment


def _event_confusion(pair: Pair, classes: Sequence[str], tolerance: float) -> np.ndarray:
    """The paper's hits, then matches by time alone among the rest. Row and column 0 hold those with no match."""
    counts = np.zeros((len(classes), len(classes)), int)
    reference, estimate = without_ignored(*pair, sliver=tolerance)

    def unlabelled(segments: Sequence[Segment]) -> list[Segment]:
        return [replace(segment, label="") for segment in segments]

    for view in (list, unlabelled):
        matches = match_paper(view(reference), view(estimate), tolerance).tolist()
        for true, match in zip(reference, matches, strict=True):
            if match >= 0:
                counts[classes.index(true.label), classes.index(estimate[match].label)] += 1
        reference = [true for true, match in zip(reference, matches, strict=True) if match < 0]
        estimate = [estimate[i] for i in np.setdiff1d(np.arange(len(estimate)), matches)]
    for missed in reference:
        counts[classes.index(missed.label), 0] += 1
    for inserted in estimate:
        counts[0, classes.index(inserted.label)] += 1
    return counts


def confusion(
    pairs: Sequence[Pair], labels: Sequence[str], tolerance: float, durations: Sequence[float] | None = None
) -> dict[str, Any]:
    """`frames` and `events`, each with the true `classes` down and the detected ones across. The first is rest."""
    classes = [REST, *labels]
    frames, events = np.zeros((2, len(classes), len(classes)), int)
    for i, pair in enumerate(pairs):
        counts = frame_confusion(pair, classes, durations[i] if durations else None)
        frames += counts[:, :-1]
        frames[:, 0] += counts[:, -1]  # where the estimate says ignore, it has detected nothing
        events += _event_confusion(pair, classes, tolerance)
    return {"classes": classes, "frames": frames.tolist(), "events": events.tolist()}
