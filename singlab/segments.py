"""Labelled stretches of time, and their frame-by-frame form."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

REST = "rest"  # a gap between segments
IGNORE = "ignore"  # a stretch that neither loss nor metrics see
IGNORE_INDEX = -100
MAX_SECONDS = 24 * 3600  # the limit for a recording, and for any time in one


@dataclass(frozen=True, order=True, slots=True)
class Segment:
    """A labelled stretch of a recording.

    Parameters
    ----------
    onset, offset
        In seconds.
    label
        Such as breathy.
    confidence
        For a detected segment, its label's mean probability.

    Examples
    --------
    >>> singlab.Segment(1.0, 2.5, "breathy").duration
    1.5
    """

    onset: float
    offset: float
    label: str
    confidence: float | None = None

    @property
    def duration(self) -> float:
        return self.offset - self.onset


def crop(segments: Iterable[Segment], start: float, end: float) -> tuple[Segment, ...]:
    """What lies between `start` and `end`, timed from `start`."""
    return tuple(
        replace(s, onset=round(max(s.onset, start) - start, 6), offset=round(min(s.offset, end) - start, 6))
        for s in segments
        if min(s.offset, end) - max(s.onset, start) > 1e-6
    )


def frame_at(seconds: float, hop: float) -> int:
    """The first frame whose middle is at or after `seconds`. Frame t covers t·hop to (t + 1)·hop."""
    return max(0, math.ceil(seconds / hop - 0.5 - 1e-6))


def to_frames(segments: Iterable[Segment], classes: Sequence[str], frames: int, hop: float) -> np.ndarray:
    """Each frame's index in `classes`, whose first is rest; `IGNORE_INDEX` where ignored."""
    index = {name: i for i, name in enumerate(classes)} | {IGNORE: IGNORE_INDEX}
    result = np.zeros(frames, np.int64)
    for segment in segments:
        result[frame_at(segment.onset, hop) : frame_at(segment.offset, hop)] = index[segment.label]
    return result


def covered(segments: Iterable[Segment], frames: int, hop: float) -> np.ndarray:
    """True for each frame that lies in one of the segments."""
    return to_frames((replace(segment, label="") for segment in segments), [REST, ""], frames, hop) > 0


def runs(values: np.ndarray) -> list[tuple[int, int, int]]:
    """(start, end, value) for each run of equal values."""
    if not len(values):
        return []
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return [(start, end, int(values[start])) for start, end in zip(edges, edges[1:], strict=False)]


def bridged(marked: np.ndarray, most: int) -> np.ndarray:
    """The marked frames, and the gaps of up to `most` frames between them."""
    joined = marked.copy()
    for start, end, _ in runs(marked)[1:-1]:
        joined[start:end] |= end - start <= most
    return joined


def best_path(scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The states with the highest sum of (steps, states) scores, less the (from, to) costs between steps."""
    total, origins = scores[0], []
    for row in scores[1:]:
        arriving = total[:, None] - costs
        origins.append(arriving.argmax(axis=0))
        total = arriving.max(axis=0) + row
    path = [total.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])
