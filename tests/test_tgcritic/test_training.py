import csv
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import speechbrain as sb
import torch
from helpers import ROOT, encode, flags, make_recipe, sung, tgcritic, tone, train, weights

from singlab.errors import InputError, NotSoloSinging
from singlab.io.audio import Audio, write_wav
from tgcritic import Critic, TooLittleSinging
from tgcritic.models import QualityModel
from tgcritic.timbre.brain import margins


@pytest.fixture
def run(critic):
    return critic


def test_the_second_step_leaves_the_high_resolution_branch_unchanged(run, keys):
    results = json.loads((run / "results.json").read_text())
    first = torch.load(run / f"checkpoints/CKPT+epoch-{results['first_step']['best_epoch']:04}/model.ckpt")
    start, final = make_recipe("tgcritic_quick", keys).model.state_dict(), QualityModel.load(run).state_dict()
    names = [name for name in final if name.startswith("network.")]
    assert all(not torch.equal(start[name], final[name]) for name in names)
    branch = [name for name in names if name.startswith("network.branch.")]
    assert branch and all(torch.equal(first[name], final[name]) for name in branch)
    assert results["corpus"] == "synthetic" and results["test"]["recordings"] == 12


def test_a_two_step_run_can_be_extended(run, keys):
    shutil.copytree(run, "longer")
    longer, whole = (
        train("tgcritic_quick", keys | {"number_of_epochs": 4, "output_folder": f})[0] for f in ("longer", "whole")
    )
    assert weights(longer) == weights(whole) and len(list(longer.glob("second_step*"))) == 1


@pytest.mark.parametrize(
    "variant",
    [
        {"strategy": "one_step"},
        {"timbre": False},
        {"branch": "simple"},
        {"branch": "none"},
        pytest.param({"device": "cuda"}, marks=pytest.mark.cuda),
    ],
    ids=str,
)
def test_each_variant_trains_and_scores_as_it_was_tested(keys, corpus, variant):
    folder, _ = train("tgcritic_quick", keys | variant)
    row = next(csv.DictReader((folder / "predictions.csv").read_text().splitlines()))
    assert Critic.load(folder)(corpus / row["path"]).score == pytest.approx(float(row["score"]), abs=1e-3)


def test_the_default_trains_its_own_timbre_encoder_on_the_training_singers(keys, monkeypatch):
    monkeypatch.setattr("tgcritic.timbre.TimbreRecipe.loader", lambda self, split: self.batches_of("valid"))
    shutil.copytree(keys["cache_folder"] / "synthetic_quality", "cache/synthetic_quality")
    folder, results = train("tgcritic_quick", keys | {"timbre_encoder": "auto", "cache_folder": "cache"})
    assert results["timbre_encoder"] == "trained on this corpus"
    assert next(Path("cache/runs").rglob("splits.csv")).read_text() == (folder / "splits.csv").read_text()


def test_real_cross_trains_on_karaoke_and_the_folder_needs_nothing_else(keys, shared):
    cross = shutil.copy(shared / "data/cross/cross_pretrained.h5", "cross.h5")
    folder, results = train("tgcritic_quick", keys | {"data_folder": shared / "data/karaoke", "timbre_encoder": cross})
    Path(cross).unlink()
    assert results["timbre_encoder"] == "CROSS" and len(results["score_thresholds"]) == 2
    assert 0 < Critic.load(folder)(shared / "data/karaoke/vocals/first_02.wav").score < 1


def test_a_score_does_not_depend_on_format_or_gain(run, corpus):
    critic, samples = Critic.load(run), Audio(corpus / "audio/singer0000_1.wav").read(48000)
    expected = critic(samples, 48000)
    assert sum(expected.probabilities.values()) == pytest.approx(1, abs=1e-5)
    assert expected.score == pytest.approx(expected.to_dataframe()["score"].mean(), abs=1e-3)
    assert expected.plot().get_xlim()[1] == pytest.approx(len(samples) / 48000, abs=0.04)
    others = [critic(samples / 10, 48000), critic(Audio(samples, 48000).read(16000), 16000)]
    others += [
        critic(encode(Path(n), np.stack([samples] * 2), 48000, c, 44100))
        for n, c in (("a.flac", "flac"), ("a.m4a", "aac"))
    ]
    assert [other.score for other in others] == pytest.approx([expected.score] * 4, abs=0.03)
    assert len(critic(samples[: 48000 * 5], 48000).curve) == 1 < len(critic(np.tile(samples, 4), 48000).curve)


def test_silence_noise_and_scraps_get_no_score(run):
    critic, noise = Critic.load(run), np.random.default_rng(0).normal(0, 0.1, 160_000)
    for samples, cause in [
        (np.zeros(160_000), "silence"),
        (noise, "singing"),
        (tone(2), "too little"),
        (tone(0.01), "singing"),
    ]:
        with pytest.raises(TooLittleSinging, match=cause):
            critic(samples, 16000, force=True)
    with pytest.raises(NotSoloSinging, match="a tone"):
        critic(tone(10), 16000)
    assert 0 <= critic(tone(10), 16000, force=True).score <= 1
    voice = sung([57, 60, 62, 64] * 5, seconds=0.9, rest=0.1)
    assert critic(np.concatenate([tone(20), voice]), 16000).curve[0].start > 14
    with pytest.raises(InputError, match="too low"):
        critic(tone(5, 8000), 8000)


def test_score_then_evaluate(run, corpus, trained):
    write_wav(Path("quiet.wav"), np.zeros(80_000), 16000)
    tested = [corpus / line.split(",")[0] for line in (corpus / "experts.csv").read_text().splitlines()[1:]]
    done = tgcritic("score", "quiet.wav", *tested, "--model", run / "model")
    assert done.returncode == 1 and "quiet.wav: silence" in done.stderr and "quiet" not in done.stdout
    Path("mine.csv").write_text(done.stdout)
    scores = json.loads(tgcritic("evaluate", corpus / "experts.csv", "mine.csv", "--json").stdout)
    expected = json.loads((run / "results.json").read_text())["test"]
    assert (scores["accuracy"], scores["pearson"]) == pytest.approx(
        (expected["accuracy"], expected["pearson"]), abs=1e-3
    )
    report = "--report", "a.html", "--phonation-model", trained
    (item,) = json.loads(tgcritic("score", tested[0], "--model", run, "--format", "json", *report).stdout)
    assert Path("a.html").read_text().count('class="dot"') == len(item["curve"])
    assert 'class="block' in Path("a.html").read_text()
    assert set(item["curve"][0]) == {"start", "end", "score"}
    assert item["reasons"] == json.loads(json.dumps(asdict(Critic.load(run)(tested[0]).reasons)))
    assert len(item["reasons"]["passages"]) == 3 and 0 <= item["reasons"]["intonation"]["percentile"] <= 100
    for passage in item["reasons"]["passages"]:
        assert f'class="play" data-start="{passage["start"]:.3f}"' in Path("a.html").read_text()


def test_augmented_copies_are_trained_on_and_never_scored(keys):
    recipe = make_recipe("tgcritic_quick", keys | {"augmented_copies": 1, "augmentation": {"semitones": [2, 2]}})
    recipe.prepare()
    songs = recipe.dataset.part("train")
    originals, copies = recipe.examples["train"][: len(songs)], recipe.examples["train"][len(songs) :]
    assert [copy.song.id for copy in copies] == [f"{song.id}, copy 1" for song in songs]
    assert not any("copy" in example.song.id for split in ("valid", "test") for example in recipe.examples[split])
    for original, copy in zip(originals, copies, strict=True):
        assert copy.label == original.label and copy.frames == pytest.approx(original.frames / 2 ** (2 / 12), abs=2)
    spectra = [example.features().cqt.mean(axis=0) for example in (originals[0], copies[0])]
    assert np.correlate(spectra[1], spectra[0], "full").argmax() - 95 == 4  # bins of half a semitone
    with pytest.raises(InputError, match="unknown key 'snr'"):
        make_recipe("tgcritic_quick", keys | {"augmentation": {"snr": [1, 2]}})


@pytest.mark.skipif(torch.cuda.is_available(), reason="the paper's schedule would start")
def test_the_papers_schedule_is_not_started_on_a_cpu(keys):
    own = flags({key: keys[key] for key in ("cache_folder", "synthetic_size")} | {"number_of_epochs": 10_000})
    command = [sys.executable, ROOT / "recipes/tgcritic/train.py", ROOT / "hparams/tgcritic.yaml", *own]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "hours on this CPU" in done.stderr and "tgcritic_quick.yaml" in done.stderr


def test_a_timbre_encoder_learns_from_unrated_folders_of_singers(keys, corpus):
    for path in corpus.glob("audio/*.wav"):
        Path("voices", path.stem[:-2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, Path("voices", path.stem[:-2]))
    own = {
        "cache_folder": keys["cache_folder"],
        "data_folder": "voices",
        "number_of_epochs": 6,
        "batches_per_epoch": 15,
    }
    command = [sys.executable, ROOT / "recipes/timbre/train.py", "timbre", *flags(own), "--output_folder=run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "state_dict" not in done.stderr  # SpeechBrain warns of an empty one
    first, *_, last = torch.load(max(Path("run").glob("checkpoints/*/history.ckpt")))["epochs"]
    assert last["train"]["loss"] < first["train"]["loss"] / 2
    assert json.loads(Path("run/results.json").read_text())["test"]["choices"] == 5


def test_the_critics_loss_and_validation_by_hand(keys):
    recipe = make_recipe("tgcritic_quick", keys | {"timbre": False})
    brain = recipe.make_brain(recipe.plan())
    windows = torch.tensor([[0.5, 0.4, 0.1], [0.5, 0.4, 0.1], [0.1, 0.7, 0.2], [0.2, 0.2, 0.6], [0.1, 0.1, 0.8]])
    batch = SimpleNamespace(songs=[0, 0, 0, 1, 2], labels=torch.tensor([1, 1, 1, 2, 0]))
    loss = brain.compute_objectives(windows.log(), batch, sb.Stage.TRAIN)
    assert float(loss) == pytest.approx(-np.log([0.4, 0.4, 0.7, 0.6, 0.1]).mean())
    brain.on_stage_start(sb.Stage.VALID)
    brain.record(windows.log(), batch, 0)
    assert brain.validation_scores() == pytest.approx({"accuracy": 2 / 3, "loss": -np.log([0.5, 0.6, 0.1]).mean()})


def test_hinge_margins_by_hand():
    anchors, positives = torch.tensor([[1.0, 0], [0, 2]]), torch.tensor([[3.0, 4], [0, 1]])
    torch.testing.assert_close(margins(anchors, positives, 4), torch.tensor([[0.6], [0.2]]))
