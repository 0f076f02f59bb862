"""The linear mode model: fitted on quiet clips, taught to say the same in noise, and calibrated on unseen singers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from pmsing.models.measured import MEASURES, mode_terms

ORIGINAL_SHARE = 0.5  # of a clip's weight; its copies share the rest
NOISE_PENALTY = 10


class Fit(NamedTuple):
    weights: np.ndarray  # (modes, 3 × MEASURES)
    penalty: float
    temperature: float


@dataclass(frozen=True)
class Clips:
    """The fields of `Copies` for many clips, with each one's mode, singer and weight. Only weights of 1 are scored."""

    original: np.ndarray
    quiet: np.ndarray
    noisy: np.ndarray
    modes: np.ndarray
    singers: np.ndarray
    weights: np.ndarray

    def without(self, singer: str) -> "Clips":
        return Clips(*(values[self.singers != singer] for values in vars(self).values()))


def _terms(measures: np.ndarray) -> np.ndarray:
    return mode_terms(torch.from_numpy(measures).double()).numpy()


def quiet_weights(clips: Clips, penalty: float) -> np.ndarray:
    """(modes, MEASURES), of which the last is the bias: logistic regression in which every mode counts alike."""
    rows, copies = np.concatenate([clips.original[:, None], clips.quiet], axis=1)[..., :-1], clips.quiet.shape[1]
    of_row = np.array([ORIGINAL_SHARE, *[(1 - ORIGINAL_SHARE) / copies] * copies])
    of_mode = np.bincount(clips.modes, clips.weights)
    of_clip = clips.weights * (of_mode.mean() / of_mode)[clips.modes]
    rows = rows.reshape(-1, MEASURES - 1).astype(float)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    fitted = LogisticRegression(C=1 / penalty, max_iter=1000).fit(
        (rows - mean) / deviation, np.repeat(clips.modes, copies + 1), np.outer(of_clip, of_row).ravel()
    )
    slopes = fitted.coef_ / deviation
    return np.column_stack([slopes, fitted.intercept_ - slopes @ mean])


def noise_weights(clips: Clips, quiet: np.ndarray) -> np.ndarray:
    """(modes, 2 × MEASURES): the correction that brings a noisy copy's logits nearest to its quiet twin's."""
    before, after = (_terms(copies.reshape(-1, MEASURES)) for copies in (clips.quiet, clips.noisy))
    errors, terms = (before - after)[:, :MEASURES] @ quiet.T, after[:, MEASURES:]
    # The penalty is on the weights of standardised measures, so that it does not hang on their units.
    mean, deviation = before[:, :MEASURES].mean(axis=0), before[:, :MEASURES].std(axis=0)
    restore = np.vstack([np.diag(deviation)[:-1], mean])
    prior = np.kron(np.eye(2), restore.T @ restore)
    return np.linalg.solve(terms.T @ terms + NOISE_PENALTY * (prior + 1e-6 * np.eye(len(prior))), terms.T @ errors).T


def calibrated(logits: np.ndarray, modes: np.ndarray) -> tuple[float, float]:
    """The least cross-entropy at any temperature, and that temperature."""

    def loss(temperature: float) -> float:
        return -special.log_softmax(logits / temperature, axis=1)[np.arange(len(modes)), modes].mean()

    best = optimize.minimize_scalar(loss, bounds=(0.25, 20))
    return float(best.fun), float(best.x)


def fit(clips: Clips, penalties: Sequence[float]) -> Fit:
    """The penalty and the temperature are chosen by leaving out each of these singers in turn."""
    choices, scored = [], clips.weights == 1
    for penalty in penalties:
        logits = np.zeros((len(clips.modes), clips.modes.max() + 1))
        for singer in np.unique(clips.singers):
            own = clips.singers == singer
            logits[own] = _terms(clips.original[own])[:, :MEASURES] @ quiet_weights(clips.without(singer), penalty).T
        choices.append((*calibrated(logits[scored], clips.modes[scored]), penalty))
    _, temperature, penalty = min(choices)
    quiet = quiet_weights(clips, penalty)
    return Fit(np.column_stack([quiet, noise_weights(clips, quiet)]) / temperature, penalty, temperature)
