"""The standard DCASE figures, from sed_eval, for comparison with sound event detection work."""

import math
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from singlab.errors import InputError
from singlab.metrics.events import Pair
from singlab.metrics.matching import EPSILON, without_ignored


def dcase_available() -> bool:
    return all(find_spec(name) is not None for name in ("sed_eval", "pkg_resources"))


def dcase_scores(pairs: Sequence[Pair], labels: Sequence[str], tolerance: float) -> dict[str, Any]:
    """Event-based figures with a fixed collar of `tolerance`, and segment-based ones over 1 s segments."""
    if not dcase_available():
        raise InputError('the DCASE figures need sed_eval: in the checkout, run pip install ".[dcase]"')
    with warnings.catch_warnings(action="ignore"):
        from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

        scorers = {
            "event_based": EventBasedMetrics(
                list(labels),
                t_collar=tolerance + EPSILON,
                percentage_of_length=0.0,
                empty_system_output_handling="zero_score",
            ),
            "segment_based": SegmentBasedMetrics(list(labels), time_resolution=1.0),
        }
        for pair in pairs:
            sides = [
                [{"filename": "", "onset": s.onset, "offset": s.offset, "event_label": s.label} for s in side]
                for side in without_ignored(*pair, sliver=tolerance)
            ]
            for scorer in scorers.values():
                scorer.evaluate(*sides)
        return {name: _summary(scorer) for name, scorer in scorers.items()}


def _summary(scorer: Any) -> dict[str, float | None]:
    overall = scorer.results_overall_metrics()
    figures = {
        "micro_f_score": overall["f_measure"]["f_measure"],
        "macro_f_score": scorer.results_class_wise_average_metrics()["f_measure"]["f_measure"],
        "error_rate": overall["error_rate"]["error_rate"] if scorer.overall["Nref"] else math.nan,
    }
    return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}
