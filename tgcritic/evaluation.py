"""Predictions against ratings: the rows that get scored, and the files that hold them."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from singlab.audio import AUDIO_SUFFIXES
from singlab.errors import InputError, Problems
from singlab.metrics.ratings import Verdicts
from singlab.text_table import aligned, fraction, span
from tgcritic.assessment import CLASSES, WEIGHTS, Assessment
from tgcritic.data.ratings import Rating, class_of, read_ratings

logger = logging.getLogger(__name__)

HEADER = ("path", "label", "score", *(f"p_{label}" for label in CLASSES))


def prediction_row(name: object, assessment: Assessment) -> tuple[object, ...]:
    return str(name), assessment.label, assessment.score, *assessment.probabilities.values()


def verdicts(pairs: Iterable[tuple[Any, Any]]) -> Verdicts:
    """From (truth, prediction) pairs, each with a `label` and a `score`.

    A side that has no scores at all is correlated by its classes' weights.
    """

    def columns(side: Sequence[Any]) -> tuple[list[float], list[float]]:
        classes = [CLASSES.index(item.label) if item.label else math.nan for item in side]
        if all(item.score is None for item in side):
            return classes, [WEIGHTS[CLASSES.index(item.label)] for item in side]
        return classes, [math.nan if item.score is None else item.score for item in side]

    (true_classes, true_scores), (classes, scores) = map(columns, zip(*pairs, strict=True))
    return Verdicts(CLASSES, np.array([true_classes, classes, true_scores, scores], float).T)


def _parts(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.casefold())
    return (path.with_suffix("") if path.suffix in AUDIO_SUFFIXES else path).parts


def _match(ratings: Sequence[Rating], predictions: Sequence[Rating], problems: Problems) -> dict[Rating, Rating]:
    """A prediction goes with the rating whose path ends its own, or the reverse: each may start elsewhere."""
    by_name = defaultdict(list)
    for rating in ratings:
        by_name[_parts(rating.path)[-1:]].append(rating)
    pairs: dict[Rating, Rating] = {}
    for prediction in predictions:
        own = _parts(prediction.path)
        found = [
            r for r in by_name[own[-1:]] if all(a == b for a, b in zip(own[::-1], _parts(r.path)[::-1], strict=False))
        ]
        found = [r for r in found if r.path == prediction.path] or found
        if len(found) > 1:
            problems.add(f"{prediction.place}: {prediction.path} could be {found[0].path} or {found[1].path}")
        elif found and pairs.setdefault(found[0], prediction) is not prediction:
            problems.add(f"{prediction.place}: {found[0].path} is predicted at {pairs[found[0]].place} already")
    return pairs


def evaluate_files(ratings_path: Path, paths: Sequence[Path], thresholds: Sequence[float] | None) -> dict[str, Any]:
    """Pools the predictions of `paths`, such as those of a cross-validation's folds."""
    problems = Problems()
    ratings = read_ratings(ratings_path, problems)
    predictions = [row for path in paths for row in read_ratings(path, problems)]
    pairs = _match(ratings, predictions, problems)
    problems.raise_any()
    if not pairs:
        raise InputError(f"{paths[0]}: names no recording that {ratings_path} rates")
    missing = {"unpredicted": len(ratings) - len(pairs), "unrated": len(predictions) - len(pairs)}
    if any(missing.values()):
        logger.warning("Not scored: %d ratings with no prediction, %d predictions with no rating", *missing.values())

    def classed(row: Rating) -> Rating:
        if row.label or row.score is None or not thresholds:
            return row
        return Rating(row.place, row.path, class_of(row.score, thresholds), row.score)

    ordered = sorted(pairs, key=lambda rating: rating.path)
    return verdicts((classed(rating), pairs[rating]) for rating in ordered).scores_with_intervals() | missing


def describe_scores(scores: Mapping[str, Any]) -> str:
    def figure(own: Mapping[str, Any], name: str) -> str:
        return fraction(own[name]) + (f" ({span(own[f'{name}_interval'])})" if own[f"{name}_interval"] else "")

    rows = [[label, figure(own, "precision"), figure(own, "recall")] for label, own in scores["per_class"].items()]
    lines = [f"Accuracy  {figure(scores, 'accuracy')}", f"Pearson   {figure(scores, 'pearson')}"]
    lines.append(f"{scores['recordings']} recordings; 95% bootstrap intervals in brackets")
    return "\n".join(
        lines + ([] if scores["accuracy"] is None else ["", aligned([["", "Precision", "Recall"], *rows])])
    )
