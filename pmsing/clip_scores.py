"""Scores of single-mode clips: their modes, their order within a singer, and whether the confidence is true."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pmsing.data.corpus import Utterance
from pmsing.detection import Detection
from pmsing.labels import MODES
from singlab.metrics.bootstrap import interval

CONFIDENCE_EDGES = (0, 0.5, 0.7, 1)


class Verdict(NamedTuple):
    singer: str
    register: str  # high or low, if the clip's name says
    true: str
    found: str  # the mode that is detected for longest, if any
    confidence: float
    pressedness: float


def verdict(clip: Utterance, detection: Detection) -> Verdict:
    seconds, register = detection.seconds_by_mode(), re.search("(high|low)pitch|$", clip.id.lower())
    found = max(seconds, key=seconds.__getitem__) if detection else ""
    confidence = sum((s.confidence or 0) * s.duration / seconds[found] for s in detection if s.label == found)
    sung = detection.pressedness[np.isfinite(detection.pressedness)]
    pressedness = float(sung.mean()) if len(sung) else np.nan
    return Verdict(clip.singer, register[0] if register else "", clip.segments[0].label, found, confidence, pressedness)


def clip_scores(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """The intervals resample singers."""
    singers, _, true, found, confidence, _ = map(np.array, zip(*verdicts, strict=True))
    right = true == found
    bins = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    calibration = [
        {"clips": int(own.sum()), "confidence": float(confidence[own].mean()), "accuracy": float(right[own].mean())}
        for own in (bins == i for i in np.unique(bins))
    ]
    return {
        **_share("accuracy", lambda index: float(right[index].mean()), singers.tolist()),
        "confusion": [[int(np.sum((true == a) & (found == b))) for b in MODES] for a in MODES],
        "clips": len(verdicts),
        "calibration": calibration,
        "by_singer": {
            singer: {"accuracy": float(right[singers == singer].mean())} for singer in sorted(set(singers.tolist()))
        },
    }


def order_scores(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """Of the pairs of clips in two modes, by one singer in one register: the share that `pressedness` puts in order."""
    singers, registers, true, _, _, pressedness = map(np.array, zip(*verdicts, strict=True))
    ranks = np.array([MODES.index(mode) for mode in true])
    pairs = (singers[:, None] == singers) & (registers[:, None] == registers) & (ranks[:, None] > ranks)
    in_order, counted = (pairs & (pressedness[:, None] > pressedness)).sum(axis=1), pairs.sum(axis=1)

    def share(index: np.ndarray) -> float | None:
        return float(in_order[index].sum() / counted[index].sum()) if counted[index].any() else None

    return _share("in_order", share, singers.tolist())


def _share(name: str, statistic: Callable[[np.ndarray], float | None], singers: list[str]) -> dict[str, Any]:
    return {name: statistic(np.arange(len(singers))), f"{name}_interval": interval(statistic, singers)}
