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
    # sed_eval's own mean leaves out a class that is never detected, or never true, whose F-score is 0.
    counts = [(own["Ntp"], own["Nref"] + own["Nsys"]) for own in scorer.class_wise.values()]
    by_class = [2 * hits / total for hits, total in counts if total]
    total = scorer.overall["Nref"] + scorer.overall["Nsys"]
    figures = {
        "micro_f_score": 2 * scorer.overall["Ntp"] / total if total else math.nan,
        "macro_f_score": sum(by_class) / len(by_class) if by_class else math.nan,
        "error_rate": overall["error_rate"]["error_rate"] if scorer.overall["Nref"] else math.nan,
    }
    return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}
