"""Vibrato: where the pitch swings evenly about a line, 4 to 8 times a second."""

from typing import NamedTuple

import numpy as np

from singlab.analysis.neighbours import around
from singlab.segments import runs

SLOWEST, FASTEST = 3.8, 8.5  # Hz
NARROWEST, WIDEST = 0.15, 2.0  # semitones either way
CYCLE_FRAMES = 17  # of 10 ms, at a usual rate
FEWEST_SWINGS = 4  # two cycles
UNEVEN = 2.2  # the most by which one swing's width or time may differ from the next one's, as a ratio
SMOOTHING = np.hanning(9)[1:-1] / 4


class Vibrato(NamedTuple):
    """A value per frame. Rate and extent are NaN where there is no vibrato."""

    line: np.ndarray  # the pitch without it
    rate: np.ndarray  # Hz
    extent: np.ndarray  # cents either way


def _turns(pitch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places, between frames, and the pitches of the peaks and troughs."""
    smooth = around(pitch, len(SMOOTHING)) @ SMOOTHING
    slope = np.diff(smooth)
    turns = np.flatnonzero((slope[:-1] > 0) != (slope[1:] > 0))
    places = turns + 0.5 + slope[turns] / (slope[turns] - slope[turns + 1])
    return places, pitch[turns + 1]


def find_vibrato(pitch: np.ndarray, hop: float) -> Vibrato:
    """From an unbroken contour in semitones, with `hop` seconds between frames."""
    line, (rate, extent) = pitch.copy(), np.full((2, len(pitch)), np.nan)
    places, peaks = _turns(pitch)
    hz, widths = 0.5 / (np.diff(places) * hop), np.abs(np.diff(peaks)) / 2  # of each swing
    fits = (hz > SLOWEST) & (hz < FASTEST) & (widths > NARROWEST) & (widths < WIDEST)
    unlike = np.abs(np.diff(np.log([hz, widths + 1e-9]))).max(axis=0) > np.log(UNEVEN)
    for first, last, even in runs(fits[:-1] & fits[1:] & ~unlike):
        if even and last - first + 1 >= FEWEST_SWINGS:
            own = slice(first, last + 2)
            frames = np.arange(round(places[first]), round(places[last + 1]) + 1)
            middles = [(values[own][1:] + values[own][:-1]) / 2 for values in (places, peaks)]
            line[frames] = np.interp(frames, *middles)
            rate[frames] = (last - first + 1) / 2 / ((places[last + 1] - places[first]) * hop)
            extent[frames] = 100 * np.interp(frames, middles[0], widths[first : last + 1])
    return Vibrato(line, rate, extent)
