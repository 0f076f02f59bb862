"""Better labels for a new singer than the model's own, from that singer's audio alone.

A network that learns from its own labels keeps its mistakes. A simple classifier that starts afresh from them does
not: the true modes are easier to fit than a network's slips on certain vowels and pitches.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from pmsing.data.batches import Example
from pmsing.models import PhonationModel, ViterbiDecoder
from pmsing.normalisation import SEARCH_SECONDS, even_sample, hear, holds_every_mode, spans_the_modes

MOST_FRAMES = 60_000  # of more, an even sample is labelled: 20 minutes at a hop of 20 ms
RANDOM_FEATURES = 800
RIDGE = 0.01
EVIDENCE_SECONDS = 0.1  # neighbouring frames say nearly the same, so only this much counts as one observation
FOLDS = 6
ROUNDS = 4


def _expanded(model: PhonationModel, examples: Sequence[Example], sung: np.ndarray) -> np.ndarray:
    """Each frame's features and random nonlinear functions of them, centred on the `sung` frames."""
    raw = torch.from_numpy(np.concatenate([example.features() for example in examples]))
    features = model.frontend.normalise(raw.to(model.frontend.mean.device)).cpu().numpy()
    features = (features - features[sung].mean(axis=0)) / (features[sung].std(axis=0) + 1e-3)
    rng, size = np.random.default_rng(0), features.shape[1]
    directions = rng.standard_normal((size, RANDOM_FEATURES), np.float32) / size**0.5
    thresholds = rng.standard_normal(RANDOM_FEATURES, np.float32) / 2
    features = np.hstack([features, np.maximum(features @ directions - thresholds, 0)])
    return features - features[sung].mean(axis=0)


class Discriminant:
    """Linear discriminant analysis of the `sung` frames, in which all modes are equally likely.

    Each fold is scored by what the others teach, so that a wrong label cannot vouch for itself. A rare mode cannot
    spare any of its examples, so the rarer the rarest is, the more counts a fit to all the folds.
    """

    def __init__(self, features: np.ndarray, sung: np.ndarray, folds: np.ndarray) -> None:
        self.features, self.folds = features, folds
        self.fitted = [np.flatnonzero(sung & (folds == fold)) for fold in range(FOLDS)]
        self.products = np.stack([(own := features[rows]).T @ own for rows in self.fitted])

    def scores(self, members: np.ndarray) -> np.ndarray:
        """(frames, modes), which is 1 for each frame's mode so far → each mode's log-likelihood."""
        counts = np.stack([members[rows].sum(axis=0) for rows in self.fitted])
        sums = np.stack([members[rows].T @ self.features[rows] for rows in self.fitted])
        whole = counts.sum(axis=0), sums.sum(axis=0), self.products.sum(axis=0)
        evenness = whole[0].min() / whole[0].mean()
        scores = (1 - evenness) * _linear_scores(self.features, *whole)
        for fold in range(FOLDS):
            others = whole[0] - counts[fold], whole[1] - sums[fold], whole[2] - self.products[fold]
            scores[self.folds == fold] += evenness * _linear_scores(self.features[self.folds == fold], *others)
        return scores


def _linear_scores(features: np.ndarray, counts: np.ndarray, sums: np.ndarray, products: np.ndarray) -> np.ndarray:
    """From the count and the sum of each mode's frames, and the sum of all their outer products."""
    means = sums / np.maximum(counts, 1)[:, None]
    within = (products.astype(float) - sums.T @ means) / max(counts.sum(), 1)
    weights = np.linalg.solve(within + RIDGE * np.eye(len(within)), means.T).astype(np.float32)
    return features @ weights - (means * weights.T).sum(axis=1) / 2


def relabelled(model: PhonationModel, examples: Sequence[Example]) -> list[Example]:
    """The examples, or an even sample of them, with model-made segments. An empty list if they lack a mode.

    The model says where there is singing. A linear discriminant and a Viterbi decoder then take turns to say which
    mode it is.
    """
    hop, modes = model.frontend.hop, np.arange(1, len(model.labels))
    heard = hear(model, examples := even_sample(examples, MOST_FRAMES * hop))
    sample = even_sample(examples, SEARCH_SECONDS)
    if not holds_every_mode(heard.frames, hop) or not spans_the_modes(model, sample, hear(model, sample)):
        return []
    classes, rest = heard.classes, heard.probabilities[:, :1]
    folds = np.repeat(np.arange(len(examples)) % FOLDS, [example.frames for example in examples])
    discriminant = Discriminant(_expanded(model, examples, heard.sung), heard.sung, folds)
    for _ in range(ROUNDS):
        scores = discriminant.scores((classes[:, None] == modes).astype(np.float32))
        probabilities = np.hstack([rest, (1 - rest) * softmax(scores * hop / EVIDENCE_SECONDS, axis=1)])
        examples = _with_segments(examples, probabilities, model.labels)
        decoded = np.concatenate([example.targets() for example in examples])
        classes = np.where(decoded > 0, decoded, classes)  # every frame that is fitted keeps a mode
        if not holds_every_mode(np.bincount(decoded, minlength=len(model.labels))[1:], hop):
            return []
    return list(examples)


def as_heard(model: PhonationModel, examples: Sequence[Example]) -> list[Example]:
    """The examples, with the segments that the model itself finds."""
    return _with_segments(examples, hear(model, examples).probabilities, model.labels)


def _with_segments(examples: Sequence[Example], probabilities: np.ndarray, labels: Sequence[str]) -> list[Example]:
    """`probabilities` are those of one example after another."""
    labelled, ends = [], np.cumsum([example.frames for example in examples])
    for example, own in zip(examples, np.split(probabilities, ends[:-1]), strict=True):
        segments = ViterbiDecoder()(own, example.hop, example.utterance.duration, labels)
        labelled.append(replace(example, utterance=replace(example.utterance, segments=tuple(segments))))
    return labelled
