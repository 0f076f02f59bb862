"""Notes from a pitch contour: where it steps, and where a new vowel begins on the same pitch."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from singlab.analysis.contours import FRAME_SECONDS, Contours
from singlab.analysis.neighbours import around
from singlab.analysis.vibrato import CYCLE_FRAMES, find_vibrato
from singlab.segments import bridged, runs

NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])  # which has the notes of a natural minor too

# In frames: the longest gap within a note, the shortest note, and the longest consonant that leads into one.
BRIDGED, SHORTEST, LEAD_IN = 3, 11, 20
LEAD_IN_DB = 2  # by which such a consonant is softer than its vowel
FAINT_DB = 35  # below the recording's loud singing, where a note is taken for the background's
# A new note must save this squared error in pitch, in semitones² × seconds; or less where the level rises, per dB.
NOTE_COST, RISE_GAIN, LEAST_RISE_DB, MOST_RISE_DB = 0.08, 0.026, 2, 12
GLIDE = 8  # semitones a second, at which a frame counts half
HELD_QUANTILE = 0.7  # scoops and falls lie below the pitch that is aimed at, so the median would be flat
LOOK_BACK = 300  # possible onsets within one note, which bounds the time that a long phrase takes
FEWEST_NOTES = 3  # from fewer, no tuning can be told
VIBRATO_SHARE = 0.3  # of a note, from which it has a vibrato


class Note(NamedTuple):
    first: int  # frames; the last is not included
    last: int
    midi: float
    vibrato_rate: float  # Hz; NaN without vibrato
    vibrato_extent: float  # cents either way
    wander: float  # cents that its pitch moves in 0.2 s, less any vibrato, at the pace of its steadiest quarter


def note_name(midi: float) -> str:
    octave, step = divmod(round(midi), 12)
    return f"{NAMES[step]}{octave - 1}"


def _phrases(voiced: np.ndarray) -> Iterator[slice]:
    joined = bridged(voiced, BRIDGED)
    return (slice(first, last) for first, last, sung in runs(joined) if sung and last - first >= SHORTEST)


def _peaks(values: np.ndarray, least: float) -> np.ndarray:
    return (values >= around(values, 7).max(axis=1)) & (values > least)


def _edges(line: np.ndarray, weights: np.ndarray, possible: np.ndarray, costs: np.ndarray) -> list[int]:
    """The division into constant pitches with the least squared error and `costs`, by dynamic programming."""
    edges, centred = np.array([0, *(np.flatnonzero(possible[1:]) + 1), len(line)]), line - line.mean()
    sums = np.array([np.append(0, np.cumsum(weights * centred**power))[edges] for power in range(3)])
    best, origins = np.zeros(len(edges)), [0]
    for end in range(1, len(edges)):
        starts = slice(max(end - LOOK_BACK, 0), end)
        weight, total, square = sums[:, end, None] - sums[:, starts]
        errors = square - total**2 / (weight + 1e-12)
        totals = best[starts] + costs[edges[starts]] + errors + 1e3 * (edges[end] - edges[starts] < SHORTEST)
        origins.append(starts.start + int(totals.argmin()))
        best[end] = totals.min()
    chosen = [len(edges) - 1]
    while chosen[-1]:
        chosen.append(origins[chosen[-1]])
    return edges[chosen[::-1]].tolist()


def _held_pitch(line: np.ndarray, weights: np.ndarray) -> float:
    reached = weights[order := line.argsort()].cumsum()
    return float(line[order[reached.searchsorted(HELD_QUANTILE * reached[-1])]])


def _notes_of(contours: Contours, phrase: slice, faint_db: float) -> Iterator[Note]:
    midi, level, rise = (values[phrase].astype(float) for values in (contours.midi, contours.level, contours.rise))
    frames, voiced = np.arange(len(midi)), np.isfinite(midi)
    line, rates, extents = find_vibrato(np.interp(frames, frames[voiced], midi[voiced]), FRAME_SECONDS)
    speed = np.abs(np.gradient(around(line, 5).mean(axis=1))) / FRAME_SECONDS
    drift = np.abs(np.gradient(around(line, CYCLE_FRAMES).mean(axis=1))) / FRAME_SECONDS
    weights = FRAME_SECONDS * 10 ** ((level - around(level, 41).max(axis=1)) / 10) / (1 + (speed / GLIDE) ** 2)
    rises = _peaks(rise, LEAST_RISE_DB)
    costs = NOTE_COST - RISE_GAIN * rises * (np.minimum(rise, MOST_RISE_DB) - LEAST_RISE_DB)
    parts = [slice(*ends) for ends in pairwise(_edges(line, weights, rises | _peaks(speed, 1), costs))]
    levels = [np.sort(level[part])[3 * (part.stop - part.start) // 4] for part in parts]
    for part, own, following in zip(parts, levels, [*levels[1:], -np.inf], strict=True):
        if own < faint_db or (part.stop - part.start < LEAD_IN and own < following - LEAD_IN_DB):
            continue
        pitch = _held_pitch(line[part], weights[part])
        swinging = np.isfinite(rates[part])
        has_vibrato = swinging.mean() >= VIBRATO_SHARE and swinging.sum() >= 25
        rate, extent = (values[part][swinging].mean() if has_vibrato else np.nan for values in (rates, extents))
        wander = 20 * float(np.sort(drift[part])[(part.stop - part.start) // 4])
        yield Note(phrase.start + part.start, phrase.start + part.stop, pitch, float(rate), float(extent), wander)


def find_notes(contours: Contours) -> list[Note]:
    if not (voiced := np.isfinite(contours.midi)).any():
        return []
    faint_db = float(np.percentile(contours.level[voiced], 90)) - FAINT_DB
    return [note for phrase in _phrases(voiced) for note in _notes_of(contours, phrase, faint_db)]


def tuning_of(notes: Sequence[Note]) -> float:
    """The cents from A = 440 Hz of the semitone grid that fits the notes best. Long notes count for more."""
    turns = sum((note.last - note.first) * np.exp(2j * np.pi * note.midi) for note in notes)
    return float(100 * np.angle(turns) / (2 * np.pi)) if notes else np.nan


def off_the_scale(semitones: np.ndarray) -> np.ndarray:
    """How far pitches, counted from the key note, lie from the nearest note of its major scale."""
    return np.abs((semitones[..., None] - MAJOR_SCALE + 6) % 12 - 6).min(axis=-1)
