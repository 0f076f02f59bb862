"""From class probabilities to segments, at a price for each change of class."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeFloat

from pmsing.labels import CLASSES
from singlab.registry import register
from singlab.segments import Segment, best_path, runs

LEAST = 1e-3  # no frame's probability counts as lower


@register("viterbi")
class ViterbiDecoder:
    """A cost is in log-probability times seconds: what a change of mode, or a start or end of singing, must gain."""

    def __init__(self, mode_cost: NonNegativeFloat = 0.15, rest_cost: NonNegativeFloat = 0.02) -> None:
        self.mode_cost, self.rest_cost = mode_cost, rest_cost

    def __call__(
        self, probabilities: np.ndarray, hop: float, duration: float, classes: Sequence[str] = CLASSES
    ) -> list[Segment]:
        costs = np.full((len(classes), len(classes)), float(self.mode_cost))
        costs[0] = costs[:, 0] = self.rest_cost
        np.fill_diagonal(costs, 0)
        # Whether a frame is sung must not hang on how sure its mode is, so the best mode gets all that is not rest.
        sung = probabilities[:, 1:]
        evidence = np.column_stack(
            [probabilities[:, 0], sung * (sung.sum(axis=1) / (sung.max(axis=1) + 1e-9))[:, None]]
        )
        # The path changes only where the likeliest class does, which leaves a few steps per second.
        starts = np.flatnonzero(np.diff(evidence.argmax(axis=1), prepend=-1))
        path = best_path(np.add.reduceat(np.log(evidence + LEAST) * hop, starts, dtype=float), costs)
        edges = [*starts.tolist(), len(probabilities)]
        return [
            Segment(
                round(edges[first] * hop, 6),
                round(min(edges[last] * hop, duration), 6),
                classes[index],
                round(float(probabilities[edges[first] : edges[last], index].mean()), 3),
            )
            for first, last, index in runs(path)
            if index and edges[first] * hop < duration - 1e-6
        ]
