"""Ridge regression on ratings and on ranking pairs together, with its settings chosen by cross-validation."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tgcritic.models.fewshot import TUNING

INNER_FOLDS = 5


class Setting(NamedTuple):
    size: int  # of the leading part of the vectors that is used
    tuning_weight: float  # of the tuning measures, against 1 for all of the encoder's
    pair_weight: float  # of all the pairs, against 1 for all the ratings
    penalty: float


@dataclass(frozen=True)
class Sample:
    """Rated songs, and the differences between the better and the worse of each pair. A group is never divided."""

    vectors: np.ndarray
    ratings: np.ndarray
    groups: np.ndarray
    differences: np.ndarray
    pair_groups: np.ndarray

    def without(self, groups: np.ndarray) -> "Sample":
        songs, pairs = (~np.isin(own, groups) for own in (self.groups, self.pair_groups))
        return Sample(
            self.vectors[songs],
            self.ratings[songs],
            self.groups[songs],
            self.differences[pairs],
            self.pair_groups[pairs],
        )

    def folds(self, count: int) -> list[np.ndarray]:
        """Groups dealt out in the order of their numbers."""
        groups = np.unique(self.groups)
        return [groups[fold::count] for fold in range(min(count, len(groups)))]


def solutions(sample: Sample, settings: Sequence[Setting]) -> Iterator[tuple[np.ndarray, float]]:
    """Each setting's weights and bias. A pair's worse side should rate one deviation of the ratings lower."""
    mean, centre = sample.vectors.mean(axis=0), sample.ratings.mean()
    deviation = np.maximum(sample.vectors.std(axis=0), 1e-6)
    rows = np.concatenate([sample.vectors - mean, sample.differences]) / deviation
    songs, pairs = len(sample.vectors), len(sample.differences)
    targets = np.concatenate([sample.ratings - centre, np.full(pairs, sample.ratings.std())])
    tuning = rows[:, :TUNING] @ rows[:, :TUNING].T / TUNING
    for size, alike in itertools.groupby(settings, lambda setting: setting.size):
        speech = rows[:, TUNING:size] @ rows[:, TUNING:size].T / (size - TUNING)
        for _, tuning_weight, pair_weight, penalty in alike:
            root = np.sqrt(np.repeat([1, pair_weight * songs / max(pairs, 1)], [songs, pairs]))
            kernel = root[:, None] * (speech + tuning_weight * tuning) * root + penalty * np.eye(len(rows))
            dual = root * np.linalg.solve(kernel, root * targets)
            prior = np.repeat([tuning_weight / TUNING, 1 / (size - TUNING)], [TUNING, size - TUNING])
            weights = dual @ rows[:, :size] * prior / deviation[:size]
            yield weights, float(centre - weights @ mean[:size])


def fit(sample: Sample, settings: Sequence[Setting]) -> tuple[Setting, np.ndarray, float, float]:
    """The setting with the least cross-validated error, its weights and bias on the whole sample, and that error."""
    errors = np.zeros(len(settings))
    for groups in sample.folds(INNER_FOLDS):
        held = np.isin(sample.groups, groups)
        for i, (weights, bias) in enumerate(solutions(sample.without(groups), settings)):
            errors[i] += np.square(sample.vectors[held, : len(weights)] @ weights + bias - sample.ratings[held]).sum()
    best = settings[int(errors.argmin())]
    return best, *next(solutions(sample, [best])), float(np.sqrt(errors.min() / len(sample.ratings)))
