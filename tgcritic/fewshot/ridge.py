"""Two ridge regressions, averaged: one on the measures of singing, and one on the speech encoder's statistics.

Fitted as one, the encoder's thousands of values would explain the ratings by who sings, and leave the measures unused.
Each learns from three kinds of row: a song and its rating; the difference between a window and its detuned copy, which
should be one deviation of the ratings; and the difference that another recording of it makes, which should be none.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

INNER_FOLDS = 5
LAYERS = 3  # the deepest ones that are used. Earlier ones tell more of the microphone than of the singing.


class Setting(NamedTuple):
    depth: int  # of the encoder
    tuning_weight: float  # of the measures' rating, against 1 for the encoder's
    pair_weight: float  # of all the pairs, against 1 for all the ratings
    invariance_weight: float  # of all the copies, likewise
    penalty: float


class Layout(NamedTuple):
    """A vector holds the measures, and then the statistics of the encoder's input and of each of its layers."""

    measures: int
    per_layer: int

    def encoder(self, depth: int) -> slice:
        first = max(depth + 1 - LAYERS, 0)
        return slice(self.measures + first * self.per_layer, self.measures + (depth + 1) * self.per_layer)


class Rows(NamedTuple):
    values: np.ndarray
    groups: np.ndarray  # a number for each row's singer

    def without(self, groups: np.ndarray) -> "Rows":
        kept = ~np.isin(self.groups, groups)
        return Rows(self.values[kept], self.groups[kept])


@dataclass(frozen=True)
class Sample:
    """A group is never divided."""

    layout: Layout
    songs: Rows
    ratings: np.ndarray
    pairs: Rows  # the better side less the worse
    copies: Rows  # an augmented copy less its original

    def without(self, groups: np.ndarray) -> "Sample":
        songs, pairs, copies = (rows.without(groups) for rows in (self.songs, self.pairs, self.copies))
        return Sample(self.layout, songs, self.ratings[~np.isin(self.songs.groups, groups)], pairs, copies)

    def folds(self, count: int) -> list[np.ndarray]:
        """Groups dealt out in the order of their numbers."""
        groups = np.unique(self.songs.groups)
        return [groups[fold::count] for fold in range(min(count, len(groups)))]


def _ridge(rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """The coefficients for each column of `targets`, solved in the smaller of the two dimensions."""
    root = np.sqrt(weights)[:, None]
    rows, targets = root * rows, root * targets
    wide = rows.shape[1] > len(rows)
    gram = rows @ rows.T if wide else rows.T @ rows
    gram[np.diag_indices_from(gram)] += penalty * rows.shape[1]
    factor = linalg.cho_factor(gram, overwrite_a=True)
    return rows.T @ linalg.cho_solve(factor, targets) if wide else linalg.cho_solve(factor, rows.T @ targets)


def solutions(sample: Sample, settings: Sequence[Setting]) -> Iterator[tuple[np.ndarray, float]]:
    """Each setting's weights and bias."""
    songs, centre = sample.songs.values, sample.ratings.mean()
    mean, deviation = songs.mean(axis=0), np.maximum(songs.std(axis=0), 1e-6)
    parts = [songs - mean, sample.pairs.values, sample.copies.values]
    rows, counts = np.concatenate(parts) / deviation, np.array([len(part) for part in parts])
    targets = np.repeat([0, sample.ratings.std(), 0], counts)
    targets[: len(songs)] = sample.ratings - centre
    is_copy, measures = np.repeat([False, False, True], counts), slice(sample.layout.measures)

    @functools.lru_cache(1)
    def regressions(depth: int, pair_weight: float, invariance_weight: float, penalty: float) -> list[np.ndarray]:
        """On the measures; on the encoder; and on the encoder again, to undo what a recording does to the first."""
        weights = np.repeat([1, pair_weight, invariance_weight] * counts[:1] / np.maximum(counts, 1), counts)
        own = _ridge(rows[:, measures], targets[:, None], weights, penalty)[:, 0]
        both = np.column_stack([targets, -(rows[:, measures] @ own) * is_copy])
        return [own, *_ridge(rows[:, sample.layout.encoder(depth)], both, weights, penalty).T]

    for depth, tuning_weight, *rest in settings:
        on_measures, on_encoder, correction = regressions(depth, *rest)
        encoder, share = sample.layout.encoder(depth), tuning_weight / (1 + tuning_weight)
        weights = np.zeros(encoder.stop)
        weights[measures], weights[encoder] = share * on_measures, (1 - share) * on_encoder + share * correction
        weights /= deviation[: encoder.stop]
        yield weights, float(centre - weights @ mean[: encoder.stop])


def fit(sample: Sample, settings: Sequence[Setting], max_gain: float) -> tuple[Setting, np.ndarray, float, float]:
    """The setting with the least cross-validated error, its weights and bias on the whole sample, and that error.

    The copies and the penalty pull predictions towards the mean. A gain, cross-validated too, spreads them out again.
    """
    settings = sorted(settings, key=lambda setting: setting._replace(tuning_weight=0))  # those that share a solve
    songs, ratings = sample.songs, sample.ratings
    predicted, true = np.zeros((len(settings), len(ratings))), np.zeros(len(ratings))  # less their folds' mean ratings
    for groups in sample.folds(INNER_FOLDS):
        held, taught = np.isin(songs.groups, groups), sample.without(groups)
        true[held] = ratings[held] - taught.ratings.mean()
        for row, (weights, bias) in zip(predicted, solutions(taught, settings), strict=True):
            row[held] = songs.values[held, : len(weights)] @ weights + bias - taught.ratings.mean()
    gains = np.clip(predicted @ true / (np.square(predicted).sum(axis=1) + 1e-12), 1, max_gain)
    errors = np.sqrt(np.square(gains[:, None] * predicted - true).mean(axis=1))
    best = errors.argmin()
    weights, bias = next(solutions(sample, [settings[best]]))
    bias = ratings.mean() + gains[best] * (bias - ratings.mean())
    return settings[best], gains[best] * weights, float(bias), float(errors[best])
