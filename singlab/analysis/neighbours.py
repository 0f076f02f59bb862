"""Looking at each frame's neighbours, with NumPy alone, since scipy.ndimage is slow to import."""

import numpy as np


def around(values: np.ndarray, frames: int) -> np.ndarray:
    """(len(values), frames): a view of the odd number of `frames` centred on each. The ends repeat."""
    padded = values.take(np.arange(-(frames // 2), len(values) + frames // 2), mode="clip")
    return np.ndarray((len(values), frames), padded.dtype, padded, strides=2 * padded.strides)


def span(values: np.ndarray, frames: int) -> np.ndarray:
    """The greatest less the least of the values around each."""
    return np.ptp(around(values, frames).T, axis=0)


def widened(marked: np.ndarray, frames: int) -> np.ndarray:
    """True wherever one of the `frames` around is marked."""
    return around(marked, frames).max(axis=1)
