"""A phonation model's predictions on utterances, their scores, and the files that record both."""

import itertools
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pmsing.data.batches import Batch
from pmsing.data.corpus import Utterance
from pmsing.labels import MODES
from pmsing.models import PhonationModel
from singlab.annotations import format_annotation
from singlab.io.files import atomic, fitted_name, read_json, write_json
from singlab.metrics import Tally, tally
from singlab.metrics.bootstrap import Resampled, count_units, follow, interval
from singlab.metrics.confusion import confusion
from singlab.metrics.dcase import dcase_available, dcase_scores
from singlab.segments import Segment
from singlab.training.run import TALLIES

Predictions = list[tuple[Utterance, list[Segment]]]
BY_EVENTS = ("f_score", "precision", "recall")  # the scores that stay the same when an utterance is cut into its clips


def decode_batch(model: PhonationModel, probabilities: Tensor, batch: Batch) -> Predictions:
    rows = zip(batch.utterances, probabilities.cpu().numpy(), batch.lengths.tolist(), strict=True)
    return [(u, model.segments(row[:length], u.duration)) for u, row, length in rows]


@torch.no_grad()
def predict(model: PhonationModel, batches: Iterable[Batch]) -> Predictions:
    """In order of id, which the batching does not affect."""
    device = model.frontend.mean.device
    model.eval()
    found = [p for b in batches for p in decode_batch(model, model(b.features.to(device), b.lengths), b)]
    return sorted(found, key=lambda pair: pair[0].id)


def count(
    predictions: Predictions, labels: Sequence[str], rule: str = "paper", tolerance: float | None = None
) -> Tally:
    pairs = [(utterance.segments, segments) for utterance, segments in predictions]
    return tally(pairs, labels, rule, tolerance, [utterance.duration for utterance, _ in predictions])


def _by_clip(predictions: Predictions) -> Predictions:
    """Spliced utterances in pieces of one clip each. A detected segment goes with the clip that holds its middle."""
    pieces = []
    for whole, found in predictions:
        borders = [(a.offset + b.onset) / 2 for a, b in itertools.pairwise(whole.segments)]
        for i, (segment, song) in enumerate(zip(whole.segments, whole.spliced_from, strict=True)):
            own = [s for s in found if bisect_left(borders, (s.onset + s.offset) / 2) == i]
            pieces.append((replace(whole, id=f"{whole.id}#{i}", song=song, segments=(segment,)), own))
    return pieces


class Scorecard:
    """Scores named sets of predictions, and keeps each utterance's counts for the tables' intervals.

    Intervals resample songs, or the source recordings of spliced clips. With `by_singer`, which is for a test of
    unseen singers, they resample singers wherever a set has several.
    """

    def __init__(self, tolerance: float, labels: Sequence[str] = MODES, by_singer: bool = False) -> None:
        self.tolerance, self.labels, self.by_singer = tolerance, labels, by_singer
        self._tallies: dict[str, Any] = {}

    def add(self, name: str, predictions: Predictions, dcase: bool = False) -> dict[str, Any]:
        """The paper rule's scores, with the released rule's beside them."""
        paper, released = (
            count(predictions, self.labels, "paper", self.tolerance),
            count(predictions, self.labels, "released"),
        )
        by_singer = self.by_singer and len({utterance.singer for utterance, _ in predictions}) > 1
        spliced = not by_singer and all(utterance.spliced_from for utterance, _ in predictions)
        items = _by_clip(predictions) if spliced else predictions
        tallies = [count(items, self.labels, "paper", self.tolerance)] if spliced else [paper, released]
        self._tallies[name] = stored = {
            "ids": [u.id for u, _ in items],
            "units": [u.singer if by_singer else f"{u.singer}/{u.song}" for u, _ in items],
            "spliced": spliced,
            "labels": self.labels,
            **{t.rule: {"events": t.events.tolist(), "frames": t.frames.tolist()} for t in tallies},
        }
        f_score = _resampled(stored, "paper", ["f_score"])
        pairs, durations = [(u.segments, found) for u, found in predictions], [u.duration for u, _ in predictions]
        scores = paper.scores() | {
            "f_score_interval": interval(f_score.score, f_score.units, f_score.support),
            "independent_units": f_score.support,
            "released": released.scores(),
            "confusion": confusion(pairs, self.labels, self.tolerance, durations),
        }
        if dcase and dcase_available():
            scores["dcase"] = dcase_scores(pairs, self.labels, self.tolerance)
        return scores

    def write(self, folder: Path) -> None:
        write_json(folder / TALLIES, self._tallies, indent=None)


def _resampled(stored: Mapping[str, Any], rule: str, steps: Sequence[str]) -> Resampled:
    counts = Tally(rule, 0, tuple(stored["labels"]), np.array(stored[rule]["events"]), np.array(stored[rule]["frames"]))
    support = count_units(stored["units"], counts.counted(steps))
    return Resampled(stored["ids"], stored["units"], support, lambda index: follow(counts[index].scores(), steps))


def resampled(folder: Path, path: str) -> Resampled | None:
    """The score at `path` in a run's results, on any selection of its test utterances."""
    for name, stored in read_json(folder / TALLIES).items():
        if path.startswith(f"{name}."):
            steps = path[len(name) + 1 :].split(".")
            rule = steps.pop(0) if steps[0] == "released" else "paper"
            if steps[0] == "dcase" or rule not in stored or (stored["spliced"] and steps[-1] not in BY_EVENTS):
                return None
            return _resampled(stored, rule, steps)
    return None


def write_predictions(folder: Path, sets: Mapping[str, Predictions]) -> None:
    """`predictions/<set>/<id>.csv`, and the same under `references/`, ready for `pmsing evaluate`."""
    for side in ("references", "predictions"):
        with atomic(folder / side) as partial:
            partial.mkdir()
            for name, predictions in sets.items():
                for utterance, found in predictions:
                    segments: Sequence[Segment] = found if side == "predictions" else utterance.segments
                    path = partial / name / fitted_name(utterance.id, ".csv")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(format_annotation(segments, utterance.duration), encoding="utf-8")
