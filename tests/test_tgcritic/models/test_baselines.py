import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import flags, make_recipe, train

from singlab.analysis.pitch import PitchTracker
from singlab.io.audio import Audio
from singlab.tables import runner
from singlab.tables.cli import run_table
from singlab.tables.jobs import Table
from singlab.tables.loading import load_table
from tgcritic import Critic
from tgcritic.models import QualityModel
from tgcritic.models.nus20 import pitch_histogram
from tgcritic.models.nus21 import detune

COMMON = ("cache_folder", "synthetic_size", "device")


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("name", "millions"), [("nus20", 0.72), ("nus21", 1.45), ("kuaishou", 1.97)])
def test_each_baseline_has_the_papers_size_trains_and_scores(keys, corpus, name, millions, device):
    own = {key: keys[key] for key in COMMON} | {"number_of_epochs": 1, "batches_per_epoch": 3, "batch_size": 3}
    own |= {"device": device, "training_frames": 100, "window_frames": 100, "window_hop": 2000}
    folder, results = train(name, own)
    assert round(results["parameters"] / 1e6, 2) == millions
    start, end = (dict(m.network.named_parameters()) for m in (make_recipe(name, own).model, QualityModel.load(folder)))
    assert all(not torch.equal(start[key], end[key]) for key in start if key.endswith("weight"))
    row = rows(folder / "predictions.csv")[0]
    assert Critic.load(folder)(corpus / row["path"]).score == pytest.approx(float(row["score"]), abs=1e-3)


@pytest.mark.parametrize("hz", [75, 110, 261.6, 523.3, 1100])
@pytest.mark.parametrize("loudest", [1, 3])
def test_the_pitch_tracker_follows_a_glide_whichever_harmonic_is_loudest(hz, loudest):
    truth = hz * 2 ** (np.arange(16000) / 16000 / 6)
    phase = 2 * np.pi * np.cumsum(truth) / 16000
    sound = sum((1 if k == loudest else 0.3) * np.sin(k * phase) for k in range(1, 7)) / 10
    noise = np.random.default_rng(0).normal(0, 0.05, 8000)
    found = PitchTracker().contour(Audio(np.concatenate([sound, noise]), 16000))
    np.testing.assert_allclose(found[3:97], 69 + 12 * np.log2(truth[80::160] / 440)[3:97], atol=0.12)
    assert np.isnan(found[105:]).mean() > 0.95


def test_the_pitch_histogram_by_hand():
    histogram = pitch_histogram(np.array([60.3, 60.3, 72.3, 60.3, np.nan, 59.3, 60.8]))
    assert {int(i): float(histogram[i]) for i in np.flatnonzero(histogram)} == {0: 1, 5: 0.25, 110: 0.25}


def test_detuning_moves_whole_notes_by_150_cents():
    torch.manual_seed(0)
    melody = torch.tensor([30, 40, 34, 50, 44, 36]).repeat_interleave(20)
    cqt = torch.nn.functional.one_hot(melody, 96).float().expand(20, -1, -1)
    copies, histograms = detune(cqt, torch.eye(120)[:1], 3, 15)
    moved = (copies.argmax(dim=2) - melody).view(20, 6, 20)[..., 1:-1]
    assert (moved == moved[..., :1]).all() and set(moved.flatten().tolist()) == {-3, 0, 3}
    assert histograms[0].nonzero().flatten().tolist() == [0, 15, 105]


@pytest.mark.draws
def test_a_table_tests_on_the_sets_that_are_given_and_says_why_not_on_others(keys, corpus, capsys):
    Path("other").mkdir()
    lines = (corpus / "experts.csv").read_text().splitlines()[1:7]
    Path("other/ratings.csv").write_text("path,label,score,split\n" + "".join(f"{corpus}/{x},test\n" for x in lines))
    Path("mine.yaml").write_text("""
title: Mine
seeds: [1]
test_sets: {Other: other_folder, Absent: absent_folder}
figures: [tgcritic.figures.confusion_matrices]
columns:
  - {name: Own, value: test.recordings}
  - {name: Other, value: test.recordings, test_set: Other}
  - {name: Absent, value: test.recordings, test_set: Absent}
rows: [{name: $MLP$, base: tgcritic_quick, overrides: {branch: none}}]
""")
    own = {key: str(value) for key, value in keys.items()} | {"other_folder": "other"}
    runner.run_job(Table(*load_table("mine.yaml", own), Path("results/runs")), 1)
    run_table(["mine.yaml", *flags(own), "--collect"])
    printed = capsys.readouterr().out
    assert "| 12.000 | 6.000 | - |" in printed and "pass --absent_folder=DIR" in printed
    (counts,) = Path("results/tables").glob("*-confusion.csv")
    assert sum(int(row["songs"]) for row in rows(counts)) == 18 and "synthetic" in rows(counts)[0]["source"]
    assert counts.with_suffix(".pdf").read_bytes().startswith(b"%PDF") and counts.with_suffix(".png").is_file()


@pytest.mark.draws
def test_the_timbre_map_has_a_point_per_song(keys, capsys):
    run_table(["tables/tgcritic_figure2", *flags(keys)])
    points = rows(next(Path("results/tables").glob("*-tsne.csv")))
    assert len({(row["x"], row["y"]) for row in points}) == 48 and "| female singers | 24 |" in capsys.readouterr().out


def test_the_raters_agreement_is_the_authors(shared):
    *lines, printed = (shared / "data/tgcritic-sheets/groundtruthfiles.csv").read_bytes().splitlines(True)
    Path("groundtruthfiles.csv").write_bytes(b"".join([*lines[:-1], printed]))  # its summary skips the last recording
    run_table(["tables/tgcritic_raters", "--sheets_folder=."])
    found = [float(row["Pearson"]) for row in rows(next(Path("results/tables").glob("*.csv")))]
    assert round(found[0], 2) == 0.91
    assert found[1:13] == pytest.approx([float(cell) for cell in printed.split(b",")[2:14]], abs=0.001)
