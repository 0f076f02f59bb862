"""Singing made worse in known ways, beside a twin that went through the same processing and is no worse."""

import numpy as np
from scipy import ndimage

from singlab.analysis.autocorrelation import RATE
from singlab.analysis.pitch import PitchTracker
from singlab.io.audio import Audio
from singlab.voice.bending import bend
from singlab.voice.curves import smooth, wander

# At the greatest severity, as deviations in semitones.
DETUNING, DRIFT, WOBBLE = 0.7, 0.6, 0.45


def pitch_errors(notes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Semitones to add to each 10 ms frame of a pitch contour: detuned notes, a slow drift and a wobble."""
    frames = len(notes)
    nearest = ndimage.median_filter(np.rint(np.nan_to_num(notes)), 15)
    note = np.cumsum(np.diff(nearest, prepend=nearest[0]) != 0)
    kinds = [
        DETUNING * smooth(rng.standard_normal(note[-1] + 1)[note], 3),
        DRIFT * wander(frames, 80, rng),
        WOBBLE * wander(frames, 7, rng),
    ]
    return np.sqrt(rng.dirichlet([2, 1, 1]) * 2) @ np.array(kinds)


def ranking_pair(window: np.ndarray, tracker: PitchTracker, rng: np.random.Generator) -> np.ndarray:
    """(2, samples): the window merely transposed, and then also sung out of tune."""
    errors, key = pitch_errors(tracker.contour(Audio(window, RATE)), rng), rng.uniform(-0.5, 0.5)
    return np.stack([bend(window, np.full_like(errors, key)), bend(window, key + errors)])
