"""From class probabilities to segments."""

from collections.abc import Sequence

import numpy as np

from pmsing.labels import CLASSES
from singlab.limits import Count
from singlab.registry import register
from singlab.segments import Segment, runs


@register("frames")
class FrameDecoder:
    """Eq. 2: each frame's likeliest class, grouped into runs. Rest and runs under `min_frames` are dropped.

    An odd `smoothing_frames` above 1 first averages the probabilities over that many frames.
    """

    def __init__(self, min_frames: Count = 5, smoothing_frames: Count = 1) -> None:
        self.min_frames, self.reach = min_frames, smoothing_frames // 2

    def __call__(
        self, probabilities: np.ndarray, hop: float, duration: float, classes: Sequence[str] = CLASSES
    ) -> list[Segment]:
        evidence = probabilities
        if self.reach:
            padded = np.pad(probabilities, ((self.reach + 1, self.reach), (0, 0)), mode="edge")
            total, width = np.cumsum(padded, axis=0, dtype=float), 2 * self.reach + 1
            evidence = total[width:] - total[:-width]
        return [
            Segment(
                round(start * hop, 6),
                round(min(end * hop, duration), 6),
                classes[index],
                round(float(probabilities[start:end, index].mean()), 3),
            )
            for start, end, index in runs(evidence.argmax(axis=1))
            if index and end - start >= self.min_frames and start * hop < duration - 1e-6
        ]
