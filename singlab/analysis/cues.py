"""What tells a voice from other sound, frame by frame. A voice has one pitch at a time, and never holds it still."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from singlab.analysis.autocorrelation import RATE, frequencies, power_of
from singlab.analysis.framing import frame_by_frame
from singlab.analysis.pitch import PitchTracker, midi_of
from singlab.io.audio import Audio

HOP = 320
FRAME_SECONDS = HOP / RATE
LAG, LONG_LAG = 3, 25  # frames between the spectra whose phases are compared. Their windows do not overlap.
PARTIALS = slice(3, 192)  # the bins up to 3 kHz
UNPITCHED, PITCHED = 0.4, 0.55  # the strengths below which a frame has no pitch, and from which it has a clear one
LEAKAGE = 0.03  # of a partial's magnitude, in the window's side lobes
HARMONIC_HZ = 35  # a partial this near to a harmonic is the pitch's own


class Cues(NamedTuple):
    """A value for each 20 ms frame.

    A partial of constant frequency advances its phase by the same angle in each step. An instrument's do, and
    those of a voice, of its reverberation and of noise do not.
    """

    midi: np.ndarray
    strength: np.ndarray  # of the pitch, from 0 to 1
    level: np.ndarray  # dB
    droning: np.ndarray  # the share of the power that lies in partials of constant frequency for 1 s
    chord: np.ndarray  # the same for 0.12 s, less the strongest partial
    others: np.ndarray  # the share of the magnitude besides the pitch's harmonics that does, less any lasting hum


@cache
def _tracker() -> PitchTracker:
    return PitchTracker()


def _constancy(magnitude: Tensor, phase: Tensor, lag: int) -> tuple[Tensor, Tensor]:
    """How well each bin's advances in phase agree over two steps of `lag` frames, and the magnitude that lasts."""
    phase, padded = (F.pad(values, (0, 0, lag, lag)) for values in (phase, magnitude))
    advance = phase[lag:] * phase[:-lag].conj()
    agreement = (advance[lag:] * advance[:-lag].conj()).real  # 1 for equal angles, and 0 on average by chance
    return agreement, torch.minimum(magnitude, torch.minimum(padded[: -2 * lag], padded[2 * lag :]))


def _partials(spectrum: Tensor, magnitude: Tensor, hz: Tensor, strength: Tensor) -> list[Tensor]:
    """The cues `droning`, `chord` and `others`."""
    phase, power = spectrum * (1 / (magnitude + 1e-12)), magnitude.square().sum(dim=1) + 1e-20
    agreement, lasting = _constancy(magnitude, phase, LONG_LAG)
    droning = (agreement * lasting.square()).sum(dim=1) / power

    # Without a pitch, the strongest partial may still be a very breathy voice's.
    bins = frequencies()[PARTIALS]
    weaker = (bins - bins[magnitude.argmax(dim=1), None]).abs_() > HARMONIC_HZ
    agreement, lasting = _constancy(magnitude, phase, LAG)
    chord = (agreement * lasting.square() * weaker).sum(dim=1) / power

    multiple = bins / hz[:, None]
    inharmonic = (multiple - multiple.round().clamp(min=1)).abs_() > HARMONIC_HZ / hz[:, None]
    besides = torch.where((strength < UNPITCHED)[:, None], weaker, inharmonic)
    hum = F.avg_pool2d(magnitude.T[None, :, :, None], (4, 1), ceil_mode=True)[0, ..., 0].amin(dim=1)
    leaked = LEAKAGE * F.max_pool1d(magnitude[None], 11, 1, 5)[0]
    found = (agreement * (lasting - leaked - 1.5 * hum).clamp_(min=0) * besides).sum(dim=1)
    return [droning, chord, found / ((magnitude * besides).sum(dim=1) + 0.1 * magnitude.sum(dim=1) + 1e-12)]


@torch.no_grad()
def _of_chunk(samples: np.ndarray) -> np.ndarray:
    tracker = _tracker()
    spectrum = tracker.correlation.spectrum(tracker.frames(torch.from_numpy(samples), HOP))
    power = power_of(spectrum)
    hz, strength = tracker(power, reach=3)
    level = 10 * (power[:, PARTIALS.start :].sum(dim=1) + 1e-14).log10()
    partials = _partials(spectrum[:, PARTIALS], power[:, PARTIALS].sqrt(), hz, strength)
    return torch.stack([hz, strength, level, *partials]).numpy()


def cues_of(audio: Audio) -> Cues:
    hz, *rest = frame_by_frame(audio, _of_chunk, HOP, context=LONG_LAG + 2)
    return Cues(midi_of(hz), *rest)
