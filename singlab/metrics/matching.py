"""Which reference events count as found, by the P-Net paper's rule and by its authors' released one."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from singlab.segments import IGNORE, Segment

EPSILON = 1e-6  # so that a difference of exactly the tolerance is not lost to rounding


def _arrays(segments: Sequence[Segment]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    onsets, offsets = np.array([s.onset for s in segments]), np.array([s.offset for s in segments])
    return onsets, offsets, np.array([s.label for s in segments])


def match_paper(reference: Sequence[Segment], estimate: Sequence[Segment], tolerance: float) -> np.ndarray:
    """For each reference event, the index of its estimate or -1.

    The matching is one-to-one and as large as possible. A pair has the same label, and onsets and offsets
    each within `tolerance`.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    if not reference or not estimate:
        return np.full(len(reference), -1)
    onsets, offsets, labels = _arrays(reference)
    found_onsets, found_offsets, found_labels = _arrays(estimate)
    order, reach = np.argsort(found_onsets, kind="stable"), tolerance + EPSILON
    first = np.searchsorted(found_onsets[order], onsets - reach, "left")
    counts = np.searchsorted(found_onsets[order], onsets + reach, "right") - first
    # Only pairs whose onsets are close are ever formed.
    rows = np.repeat(np.arange(len(reference)), counts)
    columns = order[np.arange(len(rows)) + np.repeat(first - np.cumsum(counts) + counts, counts)]
    keep = (np.abs(offsets[rows] - found_offsets[columns]) <= reach) & (labels[rows] == found_labels[columns])
    pairs = rows[keep].astype(np.int32), columns[keep].astype(np.int32)
    graph = csr_array((np.ones(keep.sum(), np.int8), pairs), shape=(len(reference), len(estimate)))
    return maximum_bipartite_matching(graph, perm_type="column")


def _nearest(times: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each time's nearest candidate (the earlier of two as near), and the distance."""
    values, index = np.unique(candidates, return_index=True)
    after = np.minimum(np.searchsorted(values, times), len(values) - 1)
    before = np.maximum(after - 1, 0)
    best = np.where(np.abs(times - values[before]) <= np.abs(times - values[after]) + 1e-9, before, after)
    return index[best], np.abs(times - values[best])


def match_released(reference: Sequence[Segment], estimate: Sequence[Segment], tolerance: float) -> np.ndarray:
    """As `match_paper`, but one estimate can serve several events.

    The distances to the nearest onset and to the nearest offset, of any estimates, must sum to under
    `tolerance`, and the estimate with the nearest onset must have the event's label.
    """
    if not reference or not estimate:
        return np.full(len(reference), -1)
    onsets, offsets, labels = _arrays(reference)
    found_onsets, found_offsets, found_labels = _arrays(estimate)
    index, distance = _nearest(onsets, found_onsets)
    close = distance + _nearest(offsets, found_offsets)[1] < tolerance - 1e-9
    return np.where(close & (found_labels[index] == labels), index, -1)


def without_ignored(
    reference: Sequence[Segment], estimate: Sequence[Segment], sliver: float
) -> tuple[list[Segment], list[Segment]]:
    """Cuts the reference's `ignore` stretches out of the estimate, with any remnant up to `sliver` long."""
    holes = sorted((s.onset, s.offset) for s in reference if s.label == IGNORE)
    ends = [end for _, end in holes]
    kept = []
    for segment in estimate:
        pieces, start = [], segment.onset
        for index in range(bisect_left(ends, segment.onset + EPSILON), len(holes)):
            if holes[index][0] >= segment.offset - EPSILON:
                break
            pieces.append((start, holes[index][0]))
            start = holes[index][1]
        if pieces:
            pieces.append((start, segment.offset))
            kept += [replace(segment, onset=a, offset=b) for a, b in pieces if b - a > sliver + EPSILON]
        else:
            kept.append(segment)
    return [s for s in reference if s.label != IGNORE], [s for s in kept if s.label != IGNORE]
