"""Predictions against ratings: the rows that get scored, and the files that hold them."""

import logging
import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from singlab.errors import InputError, Problems, some
from singlab.io.audio import AUDIO_SUFFIXES
from singlab.io.files import name_key
from singlab.io.text_table import aligned, fraction, span
from singlab.metrics.bootstrap import FEWEST_UNITS
from singlab.metrics.ratings import Verdicts
from tgcritic.assessment import CLASSES, WEIGHTS, Assessment
from tgcritic.data.ratings import Rating, class_of, read_ratings

logger = logging.getLogger(__name__)

HEADER = ("path", "label", "score", *(f"p_{label}" for label in CLASSES))


def prediction_row(name: object, assessment: Assessment) -> tuple[object, ...]:
    return str(name), assessment.label, assessment.score, *assessment.probabilities.values()


def verdicts(pairs: Iterable[tuple[Any, Any]], paper_rule: bool = True) -> Verdicts:
    """From (truth, prediction) pairs, each with a `label` and a `score`.

    By the paper's rule a prediction's class is its likeliest, if it has probabilities. A side that has no scores at
    all is correlated by its classes' weights.
    """

    def columns(side: Sequence[Any], labels: Sequence[str | None]) -> tuple[list[float], list[float]]:
        classes = [CLASSES.index(label) if label else math.nan for label in labels]
        if all(item.score is None for item in side):
            return classes, [WEIGHTS[CLASSES.index(item.label)] for item in side]
        return classes, [math.nan if item.score is None else item.score for item in side]

    truths, predictions = zip(*pairs, strict=True)
    true_classes, true_scores = columns(truths, [truth.label for truth in truths])
    classes, scores = columns(predictions, [(paper_rule and p.likeliest) or p.label for p in predictions])
    return Verdicts(CLASSES, np.array([true_classes, classes, true_scores, scores], float).T)


def rated_scores(pairs: Sequence[tuple[Any, Any]], singers: Sequence[str], folds: bool) -> dict[str, Any]:
    """The paper's scores with intervals over `singers`, and the accuracy of the labels that users are shown."""
    shown = verdicts(pairs, paper_rule=False).scores()["accuracy"]
    return verdicts(pairs).scores_with_intervals(singers, folds) | {"accuracy_of_labels": shown}


def _parts(name: str) -> tuple[str, ...]:
    stem, suffix = posixpath.splitext(key := name_key(name))
    return tuple(part for part in (stem if suffix in AUDIO_SUFFIXES else key).split("/") if part not in ("", "."))


def _match(ratings: Sequence[Rating], predictions: Sequence[Rating], problems: Problems) -> dict[Rating, Rating]:
    """A prediction goes with the rating whose path ends its own, or the reverse: each may start elsewhere."""
    exact = {rating.path: rating for rating in ratings}
    by_path, by_ending = defaultdict(list), defaultdict(list)
    for rating in ratings:
        by_path[parts := _parts(rating.path)].append(rating)
        for start in range(1, len(parts)):
            by_ending[parts[start:]].append(rating)
    pairs: dict[Rating, Rating] = {}
    for prediction in predictions:
        own = _parts(prediction.path)
        alike = [by_ending.get(own, []), *(by_path.get(own[start:], []) for start in range(len(own)))]
        found = [exact[prediction.path]] if prediction.path in exact else [r for rows in alike for r in rows[:2]]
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
    paired = set(pairs.values())
    alone = {
        "unpredicted": [r for r in ratings if r not in pairs],
        "unrated": [p for p in predictions if p not in paired],
    }
    for row in (*alone["unpredicted"], *alone["unrated"]):
        if row.garbled:
            problems.add(f"{row.place}: {row.garbled}")
    problems.raise_any()
    if not pairs:
        raise InputError(f"{paths[0]}: names no recording that {ratings_path} rates")
    for kind, rows in alone.items():
        if rows:
            logger.warning("Not scored, as %s: %s", kind, some(f"{row.path} ({row.place})" for row in rows))

    def classed(row: Rating) -> Rating:
        if row.label or row.score is None or not thresholds:
            return row
        return Rating(row.place, row.path, class_of(row.score, thresholds), row.score)

    ordered = sorted(pairs, key=lambda rating: rating.path)
    singers = [f"singer {name_key(r.singer)}" if r.singer else f"audio {r.path}" for r in ordered]
    scores = rated_scores([(classed(rating), pairs[rating]) for rating in ordered], singers, folds=len(paths) > 1)
    return scores | {kind: len(rows) for kind, rows in alone.items()}


def describe_scores(scores: Mapping[str, Any]) -> str:
    def figure(own: Mapping[str, Any], name: str) -> str:
        return fraction(own[name]) + (f" ({span(own[f'{name}_interval'])})" if own[f"{name}_interval"] else "")

    rows = [[label, figure(own, "precision"), figure(own, "recall")] for label, own in scores["per_class"].items()]
    lines = [f"Accuracy  {figure(scores, 'accuracy')}", f"Pearson   {figure(scores, 'pearson')}"]
    if (shown := scores.get("accuracy_of_labels")) not in (None, scores["accuracy"]):
        lines[0] += f" by the likeliest class, as in the paper; {fraction(shown)} by the label, which follows the score"
    units = scores.get("independent_units", scores["recordings"])
    over = f"{units} singers or voices" if units < scores["recordings"] else "the recordings"
    spread = f"95% bootstrap intervals over {over}" if units >= FEWEST_UNITS else "too few singers for an interval"
    lines.append(f"{scores['recordings']} recordings; {spread}")
    return "\n".join(
        lines + ([] if scores["accuracy"] is None else ["", aligned([["", "Precision", "Recall"], *rows])])
    )
