"""What the few-shot critic measures in a window's pitch and voice."""

import numpy as np

from singlab.analysis.contours import FRAME_SECONDS, Contours
from singlab.analysis.neighbours import around
from singlab.analysis.notes import off_the_scale
from singlab.analysis.vibrato import CYCLE_FRAMES

NAMES = ("in_key", "slow_movement", "vibrato_share", "cpp")
NO_PITCH = (0.45, -0.7, 0.2, 5.0)  # the measures of a window in which there is none to measure: those of poor singing
FEWEST_FRAMES = 30
STEPS = 20  # of a histogram, in each semitone
IN_TUNE = 0.22  # semitones: the deviation of the bell curve around each note of the scale
GLIDE = 4  # semitones a second, beyond which a pitch is on its way and not held
FASTEST = 3  # semitones a second. Faster movement counts no more, so that the leaps of a melody do not outweigh all.
BANDS_HZ = (0, 4.25, 7.5, 14)  # of the pitch's movement: drift and wobble, vibrato, and flutter


def _in_key(pitch: np.ndarray, voiced: np.ndarray) -> float:
    """From 0 to 1, how near the held pitches lie to the notes of a scale, in the key and tuning that fit best."""
    line = around(pitch, CYCLE_FRAMES).mean(axis=1)
    held = voiced * np.exp(-((np.gradient(line) / FRAME_SECONDS / GLIDE) ** 2)) + 1e-9
    histogram = np.bincount(np.rint(line * STEPS).astype(int) % (12 * STEPS), held, 12 * STEPS) / held.sum()
    scale = np.exp(-0.5 * (off_the_scale(np.arange(12 * STEPS) / STEPS) / IN_TUNE) ** 2)
    return float(np.fft.irfft(np.fft.rfft(histogram) * np.fft.rfft(scale).conj()).max())


def _movement(pitch: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """The power of the pitch's speed in each band, which is its modulation spectrum."""
    speed = np.tanh(np.gradient(pitch) / FRAME_SECONDS / FASTEST)
    taper = around(around(voiced, 5).min(axis=1), 7).mean(axis=1)
    size = 2 * len(pitch)
    power = np.abs(np.fft.rfft(speed * taper, size)) ** 2 / (len(pitch) * np.square(taper).sum() + 1e-9)
    return np.histogram(np.fft.rfftfreq(size, FRAME_SECONDS), BANDS_HZ, weights=power)[0] + 0.01


def singing_measures(contours: Contours) -> np.ndarray:
    """One value for each of `NAMES`. None depends on the key, the level or the amount of singing."""
    voiced = np.isfinite(contours.midi)
    if voiced.sum() < FEWEST_FRAMES:
        return np.array(NO_PITCH, np.float32)
    frames = np.arange(len(voiced))
    pitch = np.interp(frames, frames[voiced], np.unwrap(contours.midi[voiced], period=12))  # less errors of an octave
    pitch = np.median(around(pitch, 3), axis=1)
    slow, vibrato, _ = bands = _movement(pitch, voiced)
    measures = [_in_key(pitch, voiced), np.log(slow), vibrato / bands.sum(), np.median(contours.cpp[voiced])]
    return np.array(measures, np.float32)
