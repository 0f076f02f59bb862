"""Intonation, steadiness, vibrato and tone: measured in a song and its passages, and ranked in a training set."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from singlab.analysis.contours import FRAME_SECONDS, Contours
from singlab.analysis.notes import FEWEST_NOTES, Note, cents_off, find_notes, tuning_of
from tgcritic.reasons import PASSAGES, Aspect, Passage, Reasons

UNITS = {"intonation": "cents", "steadiness": "cents", "vibrato": "Hz", "tone": "dB"}
NOTICEABLE = {"intonation": 3, "steadiness": 3, "vibrato": 0.5, "tone": 3}  # like steps, in those units
USUAL_VIBRATO_HZ = (5, 7)
VIBRATO_SHARE = 0.2  # of the notes' time. Less can be an unsteady pitch that swings evenly by chance.
# In frames: a passage's least and usual length, a rest that ends one, and the reach of the notes that set the tuning.
SHORTEST, PASSAGE, REST, TUNING_REACH = 100, 250, 100, 800
LONGEST_NOTE = 100  # frames that count
LEVELS = np.linspace(0, 100, 41)  # the percentiles that a model folder stores


def _passages(notes: Sequence[Note]) -> Iterator[slice]:
    first = 0
    for last, note in enumerate(notes, 1):
        length, rests = note.last - notes[first].first, last == len(notes) or notes[last].first - note.last > REST
        if length >= PASSAGE or rests:
            if length >= SHORTEST:
                yield slice(first, last)
            first = last


def _note_measures(contours: Contours, notes: Sequence[Note]) -> np.ndarray:
    """(notes, aspects). An unaccompanied singer's key drifts, so the tuning is that of the notes nearby."""
    onsets, rows = [note.first for note in notes], []
    for note in notes:
        near = notes[bisect_left(onsets, note.first - TUNING_REACH) : bisect_right(onsets, note.first + TUNING_REACH)]
        cents = abs(cents_off(note.midi, tuning_of(near))) if len(near) >= FEWEST_NOTES else np.nan
        hnr = contours.hnr[note.first : note.last]
        rows.append([cents, note.wander, note.vibrato_rate, np.median(hnr[np.isfinite(hnr)])])
    return np.array(rows, float).reshape(-1, len(UNITS))


def _means(measures: np.ndarray, weights: np.ndarray) -> np.ndarray:
    known = weights @ np.isfinite(measures)
    means = weights @ np.nan_to_num(measures) / np.maximum(known, 1)
    return np.where(known > VIBRATO_SHARE * weights.sum(), means, np.nan)


def measure_song(contours: Contours) -> np.ndarray:
    """A row for the song, and then one for each passage: the start and end in seconds, and each aspect or NaN."""
    notes = find_notes(contours)
    measures = _note_measures(contours, notes)
    weights = np.array([min(note.last - note.first, LONGEST_NOTE) for note in notes], float)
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
    """Each known aspect's percentile, where a tie counts half. Below the whole set, it is negative by how far."""
    ranks = {}
    for name, value in zip(UNITS, row[2:], strict=True):
        if np.isfinite(value) and name in quantiles:
            merit, known = _merit(name, value), np.array(quantiles[name])
            rank = LEVELS[known == merit].mean() if merit in known else np.interp(merit, known, LEVELS)
            ranks[name] = float(rank + min(merit - known[0], 0) / NOTICEABLE[name])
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
