"""A recording's voice measures every 10 ms."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from singlab.analysis.autocorrelation import RATE, band_masks
from singlab.analysis.framing import frame_by_frame
from singlab.analysis.measures import CepstralPeak, Harmonicity, harmonic_levels
from singlab.analysis.neighbours import around, widened
from singlab.analysis.pitch import VOICED, PitchTracker, midi_of
from singlab.io.audio import Audio
from singlab.segments import Segment, covered

HOP = RATE // 100
FRAME_SECONDS = HOP / RATE
REACH = 6  # frames that have a say in a frame's pitch
BANDS_HZ = (50, 400, 800, 1300, 2000, 3000, 4500)
BAND_WEIGHTS = (0.5, 1, 1, 1, 1, 1)  # the lowest band hardly changes from a nasal to a vowel
RISE_FRAMES = 5
FAINTEST = 0.37  # the least strength of a pitch that its neighbours bear out
RANGE_DB, RANGE_FRAMES = 30, 401  # this far below the loudest voiced frame nearby, a pitch is the room's echo


@dataclass(frozen=True)
class Contours:
    """A value per frame; frame t is centred on (t + ½)·10 ms. The first four are NaN where there is no pitch."""

    midi: np.ndarray
    cpp: np.ndarray  # dB, as are the rest
    hnr: np.ndarray
    h1_h2: np.ndarray
    level: np.ndarray  # relative to full scale
    rise: np.ndarray  # of the bands' levels over 50 ms, which peaks where a vowel begins


@cache
def _parts() -> tuple[PitchTracker, CepstralPeak, Harmonicity, Tensor]:
    """The last turns a power spectrum into the mean square in each band."""
    tracker = PitchTracker()
    return tracker, CepstralPeak(), Harmonicity(), band_masks(BANDS_HZ) / tracker.correlation.full_scale


def _rise(bands: np.ndarray) -> np.ndarray:
    floor = 10 ** (-36 / 10) * around(bands.sum(axis=1), 101).max(axis=1, keepdims=True) + 1e-14
    levels = np.pad(10 * np.log10(bands + floor), ((RISE_FRAMES // 2 + 1, RISE_FRAMES // 2), (0, 0)), mode="edge")
    rises = (levels[RISE_FRAMES:] - levels[:-RISE_FRAMES]).clip(0, 20)
    return np.average(rises, axis=1, weights=BAND_WEIGHTS).astype(np.float32)


@torch.no_grad()
def _of_chunk(samples: np.ndarray) -> np.ndarray:
    tracker, cepstral_peak, harmonicity, to_bands = _parts()
    power = tracker.power(frames := tracker.frames(torch.from_numpy(samples), HOP))
    hz, strength = tracker(power, REACH)
    first, second = harmonic_levels(power, hz, 2).T
    bands = (power @ to_bands).numpy()
    measures = [hz, strength, cepstral_peak(power, hz), harmonicity(frames, hz), first - second]
    return np.stack([*torch.stack(measures).numpy(), 10 * np.log10(bands.sum(axis=1) + 1e-14), _rise(bands)])


def contours_of(audio: Audio, left_out: Iterable[Segment] = ()) -> Contours:
    """What is `left_out` has no pitch."""
    hz, strength, cpp, hnr, h1_h2, level, rise = frame_by_frame(audio, _of_chunk, HOP, context=REACH + 4)
    midi = midi_of(hz)
    voiced = (strength > FAINTEST) & ~covered(left_out, len(midi), FRAME_SECONDS)
    voiced &= np.abs(midi - np.median(around(midi, 9), axis=1)) < 2
    clear = around(voiced & (strength > VOICED), 3).min(axis=1)
    voiced &= widened(clear, 21)
    voiced &= level > around(np.where(clear, level, -np.inf), RANGE_FRAMES).max(axis=1) - RANGE_DB
    midi, cpp, hnr, h1_h2 = (np.where(voiced, values, np.nan) for values in (midi, cpp, hnr, h1_h2))
    return Contours(midi, cpp, hnr, h1_h2, level, rise)
