import csv
import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from helpers import RATE, ROOT, sung, tone, train
from helpers import pmsing as command

import pmsing
from pmsing.bundled import fitting
from pmsing.clip_scores import Verdict, clip_scores, order_scores
from pmsing.labels import MODES
from pmsing.models import VoiceMeasures
from singlab import InputError, NotSoloSinging
from singlab.io.audio import Audio, write_wav

MELODY = np.array([57, 60, 64, 62.3, 60]) + 0.2  # 20 cents sharp as a whole, and one note 30 more


@pytest.fixture(scope="module")
def meter():
    return pmsing.Meter.load(device="cpu")


def test_the_bundled_model_finds_the_singing_and_gives_its_frames(meter):
    found = meter.detector(sung([57, 60], seconds=1, rest=0.5), RATE)
    np.testing.assert_allclose([(s.onset, s.offset) for s in found], [(0, 1), (1.5, 2.5)], atol=0.08)
    assert found.probabilities.shape == (150, 4) and found.times[[0, -1]] == pytest.approx([0.01, 2.99])
    np.testing.assert_allclose(found.probabilities.sum(axis=1), 1, atol=1e-5)
    assert np.isnan(found.pressedness[62]) and -1 <= found.pressedness[25] <= 1
    assert "/" not in json.dumps({**meter.model.provenance, "seen": None})


@pytest.mark.cuda
def test_a_gpu_measures_what_the_cpu_does(meter):
    on_gpu = pmsing.Meter.load(device="cuda")(sung(MELODY), RATE).summary
    assert on_gpu == pytest.approx(meter(sung(MELODY), RATE).summary, abs=0.03, nan_ok=True)


def test_breath_lowers_pressedness_and_the_rooms_noise_does_not(meter):
    plain, breathy = (sung([57, 60, 62], seconds=1, rest=0.4, breath_db=db) for db in (-40, -17))
    noisy = plain + 10 ** (-20 / 20) * plain.std() * np.random.default_rng(0).standard_normal(len(plain))
    plain, breathy, noisy = (meter(samples, RATE).summary["pressedness"] for samples in (plain, breathy, noisy))
    assert plain - breathy > 0.3 and abs(plain - noisy) < (plain - breathy) / 2


def test_what_is_not_singing_is_rest_or_refused_unless_forced(meter):
    detector, voice = meter.detector, sung([57, 60], seconds=1)
    found = detector(np.concatenate([voice, tone(2), np.zeros(8000), voice]), RATE)
    assert len(found) == 4 and [stretch.label for stretch in found.left_out].count("a tone") == 1
    assert (found.probabilities[(found.times > 2.5) & (found.times < 4.3), 0] == 1).all()
    with pytest.raises(NotSoloSinging):
        detector(tone(2), RATE)
    assert [type(result) for result in detector.many([tone(2), voice], sample_rate=RATE)] == [
        NotSoloSinging,
        type(found),
    ]
    assert detector(tone(2), RATE, force=True) and len(pmsing.measure(tone(2), RATE, force=True)) == 1
    phrase = np.pad(sung([57, 60], seconds=1, rest=0.5), 3 * RATE)
    hum = tone(9, hz=120) / 100 + np.random.default_rng(0).normal(0, 1e-4, len(phrase))
    np.testing.assert_allclose(
        [(s.onset, s.offset) for s in detector(phrase + hum, RATE)], [(3, 4), (4.5, 5.5)], atol=0.1
    )
    gated = sung([57], seconds=1, rest=0), np.zeros(8000), 0.05 * sung([60], seconds=1, rest=0), np.zeros(8000)
    assert len(detector(np.concatenate(gated), RATE)) == 2
    rumble = np.convolve(np.random.default_rng(0).standard_normal(80_000), np.hanning(150), "same") / 100
    assert detector(rumble, RATE) == []


def test_the_three_tables(meter):
    measured = meter(sung(MELODY), RATE)
    frames, notes, whole = map(measured.to_dataframe, ("frame", "note", "file"))
    assert all(
        {"pressedness", "cpp", "hnr", "h1_h2", "pitch", "midi"} <= set(table) for table in (frames, notes, whole)
    )
    assert notes["note"].tolist() == ["A3", "C4", "E4", "D4", "C4"] and set(notes["mode"]) <= set(MODES)
    assert notes["cents"][3] - notes["cents"].drop(3).mean() == pytest.approx(30, abs=6)
    assert whole["tuning"][0] == pytest.approx(27, abs=6) and whole["notes"][0] == 5
    assert len(frames) == 350 and frames[frames["mode"] == "rest"][["pitch", "cpp", "pressedness"]].isna().all(
        axis=None
    )
    assert sum(whole[f"{mode}_seconds"][0] for mode in MODES) == pytest.approx((frames["mode"] != "rest").sum() / 100)
    with pytest.raises(InputError, match="expected frame, note or file"):
        measured.to_dataframe("song")


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.zeros(5), sung([60], seconds=0.05, rest=0)])
def test_next_to_nothing_gives_empty_tables_and_a_report(meter, samples):
    from pmsing.report import measured_findings

    measured = meter(samples, RATE)
    assert measured.to_dataframe().empty and len(measured.to_dataframe("file")) == 1
    assert "nan" not in str(measured_findings(measured, {}).summary)


def test_the_command_compares_folders_and_python_gets_the_same():
    write_wav(Path("class/=Ann/a.wav"), sung(MELODY), RATE)
    write_wav(Path("class/Bo/a.wav"), sung(MELODY - 7, breath_db=-15), RATE)
    write_wav(Path("beep.wav"), tone(2), RATE)
    done = command("measure", "class", "beep.wav", "--per", "file", "--out", "all.csv", "--report", "all.html")
    assert done.returncode == 1 and "beep.wav: holds a tone" in done.stderr and not done.stdout
    stored, own = pandas.read_csv("all.csv"), pmsing.measure("class", per="file")
    assert stored["folder"].tolist() == ["'=Ann", "Bo"] and own["folder"].tolist() == ["=Ann", "Bo"]
    pandas.testing.assert_frame_equal(stored.drop(columns="folder"), own.drop(columns="folder"), atol=0.02)
    assert "holds a tone" in (index := Path("all.html").read_text()) and "never heard (95% interval" in index

    assert pmsing.measure(own["file"], per="file").equals(own)
    for bad, cause in (([], "expected paths"), ([tone(1), tone(1)], "Meter.many"), (["beep.wav", "class"], "a tone")):
        with pytest.raises(InputError, match=cause):
            pmsing.measure(bad, RATE)

    before = Path("all.csv").read_bytes()
    for out, cause in (("all.csv", "--overwrite"), ("beep.wav", "ends in .csv")):
        assert cause in command("measure", "class", "--out", out).stderr
    assert Path("all.csv").read_bytes() == before
    (row,) = csv.DictReader(io.StringIO(command("measure", "beep.wav", "--force").stdout))
    assert (row["file"], row["note"], row["cents"], row["vibrato_rate"]) == ("beep.wav", "A3", "", "")


def test_the_features_are_the_same_in_chunks_and_know_a_noisy_room(meter, monkeypatch):
    frontend, voice = VoiceMeasures(), sung([57, 60, 62] * 6, seconds=1)
    hiss = 0.1 * voice.std() * np.random.default_rng(0).standard_normal(len(voice), np.float32)
    quiet, noisy, breathy = (
        frontend(torch.from_numpy(x)) for x in (voice, voice + hiss, sung([57] * 3, breath_db=-15))
    )
    assert quiet[25, -1] == breathy[10, -1] == 0 and noisy[25, -1] > 0.8
    monkeypatch.setattr("pmsing.models.model.FEATURE_CHUNK", 300)
    blocks = np.concatenate(list(meter.model.feature_blocks(Audio(voice + hiss, RATE))))
    assert np.mean(np.abs(blocks - noisy.numpy()) < 0.02) > 0.999


def test_clip_scores_by_hand():
    rows = [("a", "low", "breathy", "breathy", 0.9, -0.5), ("a", "low", "neutral", "pressed", 0.4, 0.4)]
    rows += [("a", "low", "pressed", "pressed", 0.8, 0.3), ("a", "high", "breathy", "", 0, np.nan)]
    rows += [("b", "low", "neutral", "neutral", 0.6, -0.9)]
    scores = clip_scores(verdicts := [Verdict(*row) for row in rows]) | order_scores(verdicts)
    assert (scores["accuracy"], scores["in_order"]) == (3 / 5, 2 / 3)
    assert [(own["clips"], own["accuracy"]) for own in scores["calibration"]] == [(2, 0), (1, 1), (2, 1)]


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3))
    modes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fitting.calibrated(3 * logits, modes)[1] == pytest.approx(3, rel=0.1)


def test_the_recipe_tests_each_singer_on_a_model_that_never_heard_them(lite, monkeypatch):
    for seed, (singer, (word, db)) in enumerate((s, own) for s in ("f1", "f2", "m1") for own in TECHNIQUES.items()):
        samples = sung([55 + seed % 5], seconds=0.6, rest=0, breath_db=db, seed=seed)
        write_wav(Path(f"clips/{singer}_scales_{word}_a.wav"), samples, RATE)
    taught, detected, real_fit, real_call = [], [], fitting.fit, pmsing.Detector.__call__

    def fit(clips, penalties):
        taught.append(set(clips.singers))
        return real_fit(clips, penalties)

    def call(detector, path, **options):
        detected.append(path.name[:2] in taught[-1])
        return real_call(detector, path, **options)

    monkeypatch.setattr("pmsing.bundled.recipe.fit", fit)
    monkeypatch.setattr("pmsing.Detector.__call__", call)
    own = {"cache_folder": lite["cache_folder"], "voices": 20, "copies": 1, "number_of_epochs": 3, "batch_size": 2}
    folder, results = train("pnet_bundled", own | {"data_folder": "clips", "penalties": [1], "device": "cpu"})
    assert detected == [False] * 12 and taught[-1] == {"f1", "f2", "m1"}
    assert results["clips"]["clips"] == 9 and results["clips"]["in_order"] > 0.8
    assert pmsing.Detector.load(folder).model.provenance["unseen_singers"] == results["clips"]


TECHNIQUES = {"breathy": -12, "straight": -25, "vibrato": -26, "belt": -40}


def test_the_bundled_model_on_real_voices(shared):
    real, song = runpy.run_path(ROOT / "benchmarks/real_voices.py"), shared / "data/vocadito/vocadito_1"
    assert abs(float(dict(real["noise"](shared / "data", None))["Its change"].split()[0])) <= 0.08
    measure = runpy.run_path(ROOT / "benchmarks/real_song.py")["measure"]
    singing, louder, quieter = measure(pmsing.BUNDLED, f"{song}.wav", f"{song}_notesA1.csv").values()
    assert singing > 0.97 and louder > 0.98 and quieter > 0.95
