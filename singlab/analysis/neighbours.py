"""Looking at each frame's neighbours, with NumPy alone, since scipy.ndimage is slow to import."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def around(values: np.ndarray, frames: int) -> np.ndarray:
    """(len(values), frames): a view of the odd number of `frames` centred on each. The ends repeat."""
    before, after = (np.repeat(end, frames // 2) for end in (values[:1], values[-1:]))
    return sliding_window_view(np.concatenate([before, values, after]), frames)


def span(values: np.ndarray, frames: int) -> np.ndarray:
    """The greatest less the least of the values around each."""
    return np.ptp(around(values, frames).T, axis=0)


def widened(marked: np.ndarray, frames: int) -> np.ndarray:
    """True wherever one of the `frames` around is marked."""
    return around(marked, frames).max(axis=1)
