"""A recording at another pitch from moment to moment."""

import numpy as np
from scipy import signal

from singlab.analysis.autocorrelation import RATE

OVERSAMPLING = 4


def bend(samples: np.ndarray, semitones: np.ndarray) -> np.ndarray:
    """Plays each frame at the speed that moves its pitch so far. The result keeps the length, repeating if need be."""
    speed = 2 ** (np.interp(np.arange(len(samples)) * 100 / RATE, np.arange(len(semitones)), semitones) / 12)
    reached = np.cumsum(1 / speed)  # when each sample is played
    position = np.interp(np.arange(int(reached[-1])), reached, np.arange(len(samples)))
    fine = signal.resample_poly(samples, OVERSAMPLING, 1)
    return np.resize(np.interp(position * OVERSAMPLING, np.arange(len(fine)), fine), len(samples)).astype(np.float32)
