import json

import numpy as np
import pytest
from helpers import random_segments

from pmsing.labels import CLASSES, MODES
from singlab.metrics import tally
from singlab.metrics.bootstrap import bounds, interval
from singlab.metrics.confusion import confusion
from singlab.metrics.dcase import dcase_scores
from singlab.segments import Segment as S
from singlab.segments import to_frames


def test_true_positives_equal_sed_evals():
    from sed_eval.sound_event import EventBasedMetrics

    rng, total = np.random.default_rng(0), 0
    for _ in range(300):
        pair = [random_segments(rng, rng.integers(1, 14)) for _ in range(2)]
        oracle = EventBasedMetrics(list(MODES), t_collar=0.1 + 1e-6, percentage_of_length=0.0)
        oracle.evaluate(
            *([{"filename": "", "onset": s.onset, "offset": s.offset, "event_label": s.label} for s in x] for x in pair)
        )
        expected = [oracle.class_wise[mode]["Ntp"] for mode in MODES]
        assert tally([pair], MODES).events[0, :, 0].tolist() == expected
        total += sum(expected)
    assert total > 200


def test_released_rule_equals_the_authors_scorer(shared):
    cases = [json.loads(line) for line in (shared / "oracles/released_rule.jsonl").read_text().splitlines()]
    pairs = [
        [[S(a / 1000, b / 1000, label) for a, b, label in case[side]] for side in ("reference_ms", "estimate_ms")]
        for case in cases
    ]
    counted = tally(pairs, MODES, "released")
    for i, case in enumerate(cases):
        assert counted.events[i].T.tolist() == [case["tp"], case["fp"], case["fn"]]
        assert counted[np.array([i])].scores()["error_rate"] == pytest.approx(case["error_rate"], abs=6e-4)
    assert counted.scores()["error_rate"] == pytest.approx(np.mean([c["error_rate"] for c in cases]), abs=1e-3)


def test_hand_worked_case():
    first = (
        [S(0, 1, "breathy"), S(1, 2, "neutral"), S(3, 4, "pressed")],
        [S(0.1, 0.9, "breathy"), S(1, 2, "breathy")],  # a hit at exactly 0.1 s, a substitution, a deletion
    )
    second = [S(0, 1, "neutral")], [S(0, 1, "neutral"), S(2, 3, "neutral")]  # a hit and an insertion
    scores = tally([first, second], MODES, durations=[5, 5]).scores()
    assert [scores["per_class"][mode]["f_score"] for mode in MODES] == pytest.approx([2 / 3, 1 / 2, 0])
    assert scores["f_score"] == pytest.approx(7 / 18)  # pressed counts, though never predicted
    assert [scores[key] for key in ("substitutions", "deletions", "insertions")] == [1, 1, 1]
    assert scores["error_rate"] == 3 / 4
    assert scores["frame_accuracy"] == pytest.approx(1 - 3.2 / 10)


def test_insertions_lower_the_precision_and_the_rules_average_their_error_rates_differently():
    four = [S(i, i + 1, "neutral") for i in range(4)]
    pairs = [(four[:1], four), (four, four)]
    scores = tally(pairs, MODES).scores()
    assert [scores["per_class"]["neutral"][key] for key in ("precision", "recall")] == [5 / 8, 1]
    assert [scores[key] for key in ("substitutions", "deletions", "insertions", "error_rate")] == [0, 0, 3, 3 / 5]
    assert tally(pairs, MODES, "released").scores()["error_rate"] == (3 + 0) / 2


def test_absent_classes_do_not_count_and_empty_sets_have_no_score():
    assert tally([([S(0, 1, "neutral")],) * 2], MODES).scores()["f_score"] == 1
    empty = tally([([], [])], MODES).scores()
    assert (empty["f_score"], empty["error_rate"]) == (None, None)
    assert tally([([S(0, 1, "neutral")], [])], MODES, "released").scores()["error_rate"] == 1


def test_ignored_stretches_are_unseen():
    reference = [S(0, 1, "neutral"), S(1, 3, "ignore"), S(4, 5, "ignore")]
    estimate = [S(0, 2, "neutral"), S(2, 3.05, "pressed"), S(4.2, 4.6, "breathy")]
    scores = tally([(reference, estimate)], MODES).scores()
    assert (scores["f_score"], scores["error_rate"]) == (1, 0)
    assert scores["frame_accuracy"] == pytest.approx(1.95 / 2)


def test_dcase_figures():
    pair = [S(0, 1, "neutral"), S(2, 4, "pressed")], [S(0, 1.1, "neutral"), S(2, 4.5, "pressed")]
    assert dcase_scores([pair], MODES, 0.1)["event_based"]["micro_f_score"] == pytest.approx(0.5)


def test_bootstrap_interval_matches_the_normal_one():
    values = np.random.default_rng(1).normal(size=400)
    half = 1.96 * values.std() / 20
    expected = [values.mean() - half, values.mean() + half]
    assert interval(lambda index: values[index].mean(), 400) == pytest.approx(expected, abs=0.015)


def test_pooled_folds_double_a_correlations_variance():
    resampled = np.tanh(np.random.default_rng(0).normal(0.5, 0.1, 100_000))
    plain, pooled = (np.ptp(np.arctanh(bounds(resampled, 50, folds))) for folds in (False, True))
    assert pooled / plain == pytest.approx(2**0.5, rel=0.02)


def test_confusion_by_hand():
    reference = [S(0, 1, "breathy"), S(1, 2, "neutral"), S(3, 4, "pressed"), S(4, 5, "ignore")]
    estimate = [S(0, 1, "breathy"), S(1, 2.1, "breathy"), S(3.5, 4.5, "pressed")]
    found = confusion([(reference, estimate)], MODES, 0.1, [6])
    assert found["frames"] == [[190, 10, 0, 0], [0, 100, 0, 0], [0, 100, 0, 0], [50, 0, 0, 50]]
    assert found["events"] == [[0, 0, 0, 1], [0, 1, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0]]


def test_confusion_agrees_with_the_scores_and_with_scikit_learn():
    from sklearn.metrics import confusion_matrix

    rng = np.random.default_rng(0)
    for _ in range(50):
        pair = [random_segments(rng, 12) for _ in range(2)]
        found, (hits, false, missed) = confusion([pair], MODES, 0.1, [5]), tally([pair], MODES).events[0].T
        frames = (to_frames(side, CLASSES, 500, 0.01) for side in pair)
        assert found["frames"] == confusion_matrix(*frames, labels=range(4)).tolist()
        events = np.array(found["events"])
        np.testing.assert_equal(
            [events.diagonal()[1:], events.sum(0)[1:], events.sum(1)[1:]], [hits, hits + false, hits + missed]
        )
