from dataclasses import replace

import numpy as np
import pytest
from helpers import RATE, sung

from singlab.analysis.contours import contours_of
from singlab.io.audio import Audio
from singlab.voice import FRAME_RATE, SAMPLE_RATE, sing
from tgcritic.aspects import Norms, measure_song, reasons_for
from tgcritic.data.synthetic.performances import Performer, draw_room, perform

TUNE = np.array([57, 59, 61, 62, 64, 62, 61, 59, 57, 64, 66, 64])


def measured(samples, rate=RATE):
    return measure_song(contours_of(Audio(samples, rate)))


def test_each_aspect_is_in_its_own_unit():
    plain = reasons_for(measured(sung(TUNE + 0.3)), None)  # in another tuning throughout
    assert plain.intonation.value < 4 and plain.vibrato.value is None and plain.weakest is None
    off = reasons_for(measured(sung(TUNE + np.resize([0.2, 0, -0.2], 12))), None)
    assert off.intonation.value == pytest.approx(40 / 3, abs=2.5) and off.intonation.unit == "cents"
    swinging = reasons_for(measured(sung(TUNE, seconds=0.9, vibrato=(6.2, 0.5))), None)
    assert swinging.vibrato.value == pytest.approx(6.2, abs=0.1) and swinging.steadiness.value < 8
    wobbling = reasons_for(measured(sung(TUNE, seconds=0.9, vibrato=(1.5, 0.25))), None)
    assert wobbling.steadiness.value > 2.5 * plain.steadiness.value
    assert reasons_for(measured(sung(TUNE, breath_db=-15)), None).tone.value == pytest.approx(15, abs=1.5)
    assert reasons_for(measured(sung(np.arange(55, 67))), None).intonation.value < 5  # accidentals are no fault


def test_a_percentile_is_the_share_of_the_training_set_that_is_no_better():
    songs = [np.array([[0, 9, cents, cents, 4 + cents / 25, cents]], float) for cents in range(101)]
    reasons = reasons_for(np.array([[0, 9, 20, 200, 6, 20]], float), Norms.of(songs))
    percentiles = [getattr(reasons, name).percentile for name in ("intonation", "steadiness", "vibrato", "tone")]
    assert percentiles == [80, 0, 100, 20] and reasons.weakest == "steadiness" and not reasons.passages
    slow = reasons_for(np.array([[0, 9, 20, 20, 4.5, 80]], float), Norms.of(songs))
    assert slow.vibrato.percentile == pytest.approx(26, abs=1.5) and slow.weakest == "vibrato"


@pytest.mark.parametrize("with_norms", [True, False])
def test_the_weakest_passage_is_where_the_fault_is(with_norms):
    def song(breaths):
        parts = [sung(TUNE[:4], rest=0.15, breath_db=db, seed=i) for i, db in enumerate(breaths)]
        return measured(np.concatenate([np.pad(part, (0, round(1.4 * RATE))) for part in parts]))  # 4 s each

    rows = song([-30, -30, -12, -30])
    rows[1:, 2:4] = rows[1, 2:4]  # or chance would decide which is lowest in the other aspects
    others = [rows * [1, 1, 1 + i / 10, 1 + i / 10, 1, 1] + [0, 0, 0, 0, 0, 5 * i] for i in range(-1, 5)]
    passages = reasons_for(rows, Norms.of(others) if with_norms else None).passages
    assert len(passages) == 3 and (passages[0].aspect, passages[0].unit) == ("tone", "dB")
    assert (passages[0].start, passages[0].end) == pytest.approx((8, 10.45), abs=0.1)
    assert (passages[0].percentile is not None) == with_norms


def test_silence_has_no_measures():
    rows = measured(np.zeros(RATE, np.float32))
    reasons = reasons_for(rows, Norms.of([rows]))
    assert reasons.tone.value is None and reasons.weakest is None and not reasons.passages


def test_a_synthetic_singers_one_fault_is_named():
    def song(seed, label="A", hz=None, **abilities):
        rng = np.random.default_rng(seed)
        singer = replace(Performer.draw(label, ("male", "female")[seed % 2], rng), **abilities)
        dry = sing(singer.voice, perform(singer, 10 * FRAME_RATE, rng, hz), rng)
        return measured(draw_room(rng).record(dry, rng), SAMPLE_RATE)

    norms = Norms.of([song(seed, "AMI"[seed % 3]) for seed in range(15)])
    faults = {"intonation": {"intonation": 0}, "steadiness": {"steadiness": 0}, "tone": {"tone": 0}}
    cases = [(name, fault) for name, fault in (faults | {"vibrato": {"hz": 4.3}}).items() for _ in range(3)]
    named = [reasons_for(song(100 + i, **fault), norms).weakest == name for i, (name, fault) in enumerate(cases)]
    assert sum(named) >= 10
