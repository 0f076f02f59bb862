"""Intonation, steadiness, vibrato and tone: measured in a song and its passages, and ranked in a training set."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from singlab.analysis.contours import FRAME_SECONDS, Contours
from singlab.analysis.notes import FEWEST_NOTES, Note, find_notes, off_the_scale
from tgcritic.reasons import Aspect, Passage, Reasons

UNITS = {"intonation": "cents", "steadiness": "cents", "vibrato": "Hz", "tone": "dB"}
NOTICEABLE = {"intonation": 3, "steadiness": 3, "vibrato": 0.5, "tone": 3}  # like steps, in those units
USUAL_VIBRATO_HZ = (5, 7)
LEAST_SHARE = 0.1  # of the notes' time, to give an aspect a value. Less vibrato can be a pitch that wobbles by chance.
PASSAGES = 3  # the weakest so many are named
KEYS = np.arange(0, 12, 0.05)  # every key in every tuning
ACCIDENTAL = 0.1  # semitones. A note outside the scale that is this near a semitone is taken to be meant.
# The rest are in frames.
SHORTEST, PASSAGE, REST = 100, 250, 100  # a passage's least and usual length, and a rest that ends one
KEY_REACH = 800  # of the notes that set a note's key, since an unaccompanied singer's drifts
HELD, LONGEST = 25, 100  # a note that can be steady or not, and one beyond which it weighs no more
LEVELS = np.linspace(0, 100, 41)  # the percentiles that a model folder stores


def _passages(notes: Sequence[Note]) -> Iterator[slice]:
    first = 0
    for last, note in enumerate(notes, 1):
        length, rests = note.last - notes[first].first, last == len(notes) or notes[last].first - note.last > REST
        if length >= PASSAGE or rests:
            if length >= SHORTEST:
                yield slice(first, last)
            first = last


def _cents_off(notes: Sequence[Note], weights: np.ndarray) -> np.ndarray:
    """Each note's distance from the scale that best fits the notes nearby."""
    midi, onsets = np.array([note.midi for note in notes]), np.array([note.first for note in notes])
    distances = np.column_stack([off_the_scale(midi - key) for key in KEYS])
    totals = np.cumsum(np.pad(weights[:, None] * distances, ((1, 0), (0, 0))), axis=0)
    first, last = onsets.searchsorted([onsets - KEY_REACH, onsets + KEY_REACH])
    keys = KEYS[(totals[last] - totals[first]).argmin(axis=1)]
    from_semitone = np.abs((midi - keys + 0.5) % 1 - 0.5)
    semitones = np.where(from_semitone < ACCIDENTAL, from_semitone, off_the_scale(midi - keys))
    return np.where(last - first >= FEWEST_NOTES, 100 * semitones, np.nan)


def _note_measures(contours: Contours, notes: Sequence[Note], weights: np.ndarray) -> np.ndarray:
    """(notes, aspects), with the steadiness as a logarithm."""
    wander = [np.log1p(note.wander) if note.last - note.first >= HELD else np.nan for note in notes]
    tone = [np.median(hnr[np.isfinite(hnr)]) for hnr in (contours.hnr[note.first : note.last] for note in notes)]
    return np.column_stack([_cents_off(notes, weights), wander, [note.vibrato_rate for note in notes], tone])


def _means(measures: np.ndarray, weights: np.ndarray) -> list[float]:
    """The steadiness is a geometric mean, which a few ornaments do not move."""
    known = weights @ np.isfinite(measures)
    means = weights @ np.nan_to_num(measures) / np.maximum(known, 1)
    intonation, wander, vibrato, tone = np.where(known > LEAST_SHARE * weights.sum(), means, np.nan)
    return [intonation, np.expm1(wander), vibrato, tone]


def measure_song(contours: Contours) -> np.ndarray:
    """A row for the song, and then one for each passage: the start and end in seconds, and each aspect or NaN."""
    notes = find_notes(contours)
    weights = np.array([min(note.last - note.first, LONGEST) for note in notes], float)
    measures = _note_measures(contours, notes, weights)
    rows = [[0, len(contours.midi) * FRAME_SECONDS, *_means(measures, weights)]]
    for part in _passages(notes):
        start, end = notes[part.start].first * FRAME_SECONDS, notes[part.stop - 1].last * FRAME_SECONDS
        rows.append([start, end, *_means(measures[part], weights[part])])
    return np.array(rows)


def _merit(name: str, values: np.ndarray) -> np.ndarray:
    """Higher is better."""
    if name == "vibrato":
        return -np.abs(values - np.clip(values, *USUAL_VIBRATO_HZ))
    return values if name == "tone" else -values


Quantiles = dict[str, Annotated[list[FiniteFloat], Field(min_length=len(LEVELS), max_length=len(LEVELS))]]


def _quantiles(rows: np.ndarray) -> Quantiles:
    known = {name: column[np.isfinite(column)] for name, column in zip(UNITS, rows[:, 2:].T, strict=True)}
    return {name: np.percentile(_merit(name, own), LEVELS).round(3).tolist() for name, own in known.items() if len(own)}


class Norms(BaseModel):
    """The quantiles of each aspect's merit, over a training set's songs and over their passages."""

    songs: Quantiles
    passages: Quantiles

    @classmethod
    def of(cls, songs: Sequence[np.ndarray]) -> Self:
        """From each song's `measure_song`."""
        passages = np.concatenate([rows[1:] for rows in songs])
        return cls(songs=_quantiles(np.stack([rows[0] for rows in songs])), passages=_quantiles(passages))


def _ranks(row: np.ndarray, quantiles: Quantiles) -> dict[str, float]:
    """Each known aspect's percentile. Below the whole set, it is negative by how far."""
    ranks = {}
    for name, value in zip(UNITS, row[2:], strict=True):
        if np.isfinite(value) and name in quantiles:
            merit, known = _merit(name, value), np.array(quantiles[name])
            ranks[name] = float(np.interp(merit, known, LEVELS) + min(merit - known[0], 0) / NOTICEABLE[name])
    return ranks


def reasons_for(rows: np.ndarray, norms: Norms | None) -> Reasons:
    """From `measure_song`. Without `norms` there are no percentiles, and passages are ranked among themselves."""

    def aspect(name: str, row: np.ndarray, ranks: dict[str, float]) -> Aspect:
        value = float(row[2 + list(UNITS).index(name)])
        percentile = round(max(ranks[name], 0.0), 1) if norms and name in ranks else None
        return Aspect(round(value, 1) if np.isfinite(value) else None, UNITS[name], percentile)

    song, passages = rows[0], rows[1:]
    among = norms.passages if norms else _quantiles(passages)
    ranked = [(ranks, row) for row in passages if (ranks := _ranks(row, among))]
    weakest = []
    for ranks, row in sorted(ranked, key=lambda pair: sorted(pair[0].values()))[:PASSAGES]:
        name = min(ranks, key=ranks.__getitem__)
        start, end = row[:2].round(2).tolist()
        weakest.append(Passage(start, end, name, **vars(aspect(name, row, ranks))))
    ranks = _ranks(song, norms.songs if norms else {})
    aspects = {name: aspect(name, song, ranks) for name in UNITS}
    return Reasons(**aspects, weakest=min(ranks, key=ranks.__getitem__, default=None), passages=weakest)
