"""A phonation model's predictions on utterances, their scores, and the files that record both."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from singlab.files import atomic, read_json, write_json
from singlab.metrics import Tally, tally
from singlab.metrics.bootstrap import follow, interval
from singlab.metrics.dcase import dcase_available, dcase_scores
from singlab.segments import Segment
from singlab.training.run import TALLIES

Predictions = list[tuple[Utterance, list[Segment]]]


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


def count(predictions: Predictions, rule: str = "paper", tolerance: float | None = None) -> Tally:
    pairs = [(utterance.segments, segments) for utterance, segments in predictions]
    return tally(pairs, MODES, rule, tolerance, [utterance.duration for utterance, _ in predictions])


class Scorecard:
    """Scores named sets of predictions, and keeps each utterance's counts for the tables' intervals."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._tallies: dict[str, Any] = {}

    def add(self, name: str, predictions: Predictions, dcase: bool = False) -> dict[str, Any]:
        """The paper rule's scores, with the released rule's beside them."""
        paper, released = count(predictions, "paper", self.tolerance), count(predictions, "released")
        self._tallies[name] = {
            "ids": [utterance.id for utterance, _ in predictions],
            **{t.rule: {"events": t.events.tolist(), "frames": t.frames.tolist()} for t in (paper, released)},
        }
        scores = paper.scores() | {
            "f_score_interval": interval(lambda index: paper[index].scores()["f_score"], len(paper)),
            "released": released.scores(),
        }
        if dcase and dcase_available():
            scores["dcase"] = dcase_scores([(u.segments, found) for u, found in predictions], MODES, self.tolerance)
        return scores

    def write(self, folder: Path) -> None:
        write_json(folder / TALLIES, self._tallies, indent=None)


def resampled(folder: Path, path: str) -> tuple[list[str], Callable[[np.ndarray], float | None]] | None:
    """The utterances behind a score in a run's results, and that score on any selection of them."""
    for name, stored in read_json(folder / TALLIES).items():
        if path.startswith(f"{name}."):
            steps = path[len(name) + 1 :].split(".")
            rule = steps.pop(0) if steps[0] == "released" else "paper"
            if steps[0] == "dcase":
                return None
            counts = Tally(rule, 0, MODES, np.array(stored[rule]["events"]), np.array(stored[rule]["frames"]))
            return stored["ids"], functools.partial(_score_of, counts, steps)
    return None


def _score_of(counts: Tally, steps: Sequence[str], index: np.ndarray) -> float | None:
    return follow(counts[index].scores(), steps)


def write_predictions(folder: Path, sets: Mapping[str, Predictions]) -> None:
    """`predictions/<set>/<id>.csv`, and the same under `references/`, ready for `pmsing evaluate`."""
    for side in ("references", "predictions"):
        with atomic(folder / side) as partial:
            partial.mkdir()
            for name, predictions in sets.items():
                for utterance, found in predictions:
                    segments: Sequence[Segment] = found if side == "predictions" else utterance.segments
                    path = partial / name / f"{utterance.id}.csv"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(format_annotation(segments, utterance.duration), encoding="utf-8")
