import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, flags, make_recipe, pmsing, train, weights

from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.losses import DetectionLoss
from pmsing.models import PhonationModel
from singlab.errors import InputError
from singlab.io.cache import Cache
from singlab.training.batching import LengthBuckets


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_learns_and_leaves_what_it_promises(trained):
    results = json.loads((trained / "results.json").read_text())
    assert results["corpus"] == "synthetic" and results["test"]["f_score"] > 0.4
    assert set(results["other_singers"]) == {"MM", "SF", "VF"}
    for name in ("learning_curve.png", "test_examples.png", "splits.csv", "hyperparams.yaml"):
        assert (trained / name).stat().st_size
    assert len(list((trained / "tensorboard").glob("events.*"))) == 1
    title, *epochs = (trained / "train_log.txt").read_text().splitlines()
    scores = [float(line.split("valid f_score ")[1].split(",")[0]) for line in epochs]
    assert "synthetic" in title and scores[results["best_epoch"] - 1] == max(scores)
    rescored = json.loads(
        pmsing("evaluate", trained / "references/test", trained / "predictions/test", "--json").stdout
    )
    assert rescored["per_class"] == results["test"]["per_class"]


@pytest.mark.parametrize("yaml", ["pnet", "pnet_released"])
def test_the_recipe_script_trains_each_layout_in_the_fastest_precision(tiny, yaml):
    keys = tiny | {"precision": "auto", "number_of_epochs": 1, "depth": 5, "output_folder": "run"}
    command = [sys.executable, ROOT / "recipes/pnet/train.py", ROOT / f"hparams/{yaml}.yaml", *flags(keys)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Events per utterance" in done.stderr and done.stdout.startswith("Corpus: synthetic")


def test_prepare_only_fills_the_cache_and_nothing_else(tiny, monkeypatch):
    keys = tiny | {"cache_folder": "cache", "synthetic_size": 0.01}
    assert pmsing("train", "pnet_demo", "--prepare_only", *flags(keys)).returncode == 0
    assert [path.name for path in Path().iterdir()] == ["cache"]
    monkeypatch.setattr("singlab.io.audio.Audio.blocks", None)  # any decoding would now fail
    assert train("pnet_demo", keys)[1]["epochs"] == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks, to skip 20 imports of torch")
def test_a_run_killed_20_times_ends_as_an_unbroken_one(tiny):
    keys = tiny | {"number_of_epochs": 40, "precision": "auto", "patience": 0, "lr": 0.02}
    command = [sys.executable, ROOT / "tests/kill_driver.py", "20", "pnet_demo", *flags(keys)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(set(json.loads(done.stdout.splitlines()[-1]))) > 5  # the kills fell in many epochs
    assert weights(Path("killed")) == weights(Path("unbroken"))
    last = [torch.load(f"{name}/checkpoints/CKPT+epoch-0040/model.ckpt") for name in ("killed", "unbroken")]
    torch.testing.assert_close(*last, atol=0, rtol=0)
    assert len(Path("killed/train_log.txt").read_text().splitlines()) == 41
    assert not list(Path("killed").rglob(".partial*"))


def test_a_run_can_be_extended_and_a_shorter_one_is_its_own(tiny):
    folder, _ = train("pnet_demo", tiny)
    assert train("pnet_demo", tiny | {"number_of_epochs": 3})[0] == folder
    whole, _ = train("pnet_demo", tiny | {"number_of_epochs": 3, "output_folder": "whole", "num_workers": 1})
    assert weights(folder) == weights(whole)
    again, _ = train(whole / "hyperparams.yaml", {"output_folder": "again"})
    assert weights(again) == weights(whole)
    shorter, results = train("pnet_demo", tiny | {"number_of_epochs": 1})
    assert shorter != folder and results["epochs"] == 1


def test_a_named_folder_refuses_other_settings_and_data(tiny, cache_folder):
    shutil.copytree(synthetic_folder(Cache(cache_folder), 0, tiny["synthetic_size"]), "data")
    keys = tiny | {"output_folder": "mine", "data_folder": "data"}
    folder, results = train("pnet_demo", keys)
    assert results["corpus"] == "synthetic"
    before = snapshot(folder)
    for change, cause in [
        ({"lr": 0.5}, "lr: was 0.002, now 0.5"),
        ({"seed": 2}, "seed"),
        ({"number_of_epochs": 1}, "2 epochs"),
    ]:
        with pytest.raises(InputError, match=cause):
            train("pnet_demo", keys | change)
    manifest = Path("data/DM/PMSing_DM_corrected.json")
    manifest.write_text(manifest.read_text().replace('"B"', '"N"', 1))
    with pytest.raises(InputError, match="labels: was"):
        train("pnet_demo", keys)
    assert snapshot(folder) == before
    Path("theirs/model").mkdir(parents=True)
    with pytest.raises(InputError, match="not a run folder"):
        train("pnet_demo", keys | {"output_folder": "theirs"})


@pytest.mark.parametrize("stage", ["training", "validation"])
def test_a_nan_loss_stops_and_spares_the_checkpoints(tiny, monkeypatch, stage):
    folder, _ = train("pnet_demo", tiny)
    before, forward = snapshot(folder / "checkpoints") | snapshot(folder / "model"), DetectionLoss.forward

    def poisoned(self, probabilities, targets):
        return forward(self, probabilities, targets) * (
            np.nan if probabilities.requires_grad == (stage == "training") else 1
        )

    monkeypatch.setattr(DetectionLoss, "forward", poisoned)
    with pytest.raises(InputError, match=f"{stage} loss is nan in epoch 3"):
        train("pnet_demo", tiny | {"number_of_epochs": 4})
    assert snapshot(folder / "checkpoints") | snapshot(folder / "model") == before


def test_testing_needs_a_checkpoint(tiny):
    done = pmsing("train", "pnet_demo", "--test_only", *flags(tiny))
    assert done.returncode == 1 and "no checkpoint" in done.stderr and "Traceback" not in done.stderr


def test_newbob_cuts_the_rate_only_without_progress(tiny):
    recipe = make_recipe("pnet_demo", tiny | {"number_of_epochs": 4, "patience": 0})
    with (run := recipe.plan()).claim():
        recipe.prepare()
        brain, losses = recipe.make_brain(run), iter([2.0, 1.0, 1.5, 0.5])
        brain.validation_scores = lambda: {"loss": next(losses), "f_score": 0.1}
        recipe.fit(brain, recipe.loader("train"), recipe.loader("valid"))
    assert [epoch["lr"] for epoch in brain.history.epochs] == pytest.approx([0.002, 0.002, 0.002, 0.0016])


def test_fine_tuning_starts_from_the_model_and_never_tests_on_what_it_saw(tiny, trained):
    keys = {key: tiny[key] for key in ("cache_folder", "device", "precision")}
    keys |= {"pretrained": trained / "model", "synthetic_size": 0.3, "split_seed": 9}
    parent = json.loads((trained / "results.json").read_text())
    assert train("pnet", keys | {"number_of_epochs": 0})[1]["test"] == parent["test"]
    folder, results = train("pnet", keys | {"number_of_epochs": 1, "source_singer": "MM"})
    assert results["parameters"] == parent["parameters"] and results["pretrained_on"] == ["synthetic"]
    old, new = (PhonationModel.load(path) for path in (trained, folder))
    assert torch.equal(old.frontend.mean, new.frontend.mean)
    assert 0 < (old.network.heads[0].weight - new.network.heads[0].weight).abs().max() < 0.01
    with pytest.raises(InputError, match="--rnn: the network"):
        train("pnet", keys | {"rnn": "gru"})


def test_real_clips_train_and_limit_the_bandwidth(tiny, shared):
    keys = tiny | {"data_folder": shared / "data/vocalset", "source_singer": "m1", "number_of_epochs": 1}
    folder, results = train("pnet_released", keys)
    assert results["corpus_note"] == "belt stands in for pressed, straight stands in for neutral"
    frontend = PhonationModel.load(folder).frontend
    assert frontend.bandwidth == 22050 and frontend.scale[127] == 0 < frontend.scale[120]


def test_buckets_cover_every_item_with_little_padding():
    lengths = [random.Random(i).randint(100, 1400) for i in range(300)]
    sampler = LengthBuckets(lengths, 16, seed=1)
    first = list(sampler)
    assert sorted(i for batch in first for i in batch) == list(range(300)) and first == list(sampler)
    assert {len(batch) for batch in first} <= {15, 16}
    assert sum(len(batch) * max(lengths[i] for i in batch) for batch in first) < 1.2 * sum(lengths)
    sampler.set_epoch(1)
    assert sorted(map(sorted, sampler)) != sorted(map(sorted, first))


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_cuda_trains_resumes_and_agrees_with_the_cpu(tiny, precision):
    keys = tiny | {"device": "cuda", "precision": precision}
    train("pnet", keys)
    folder, results = train("pnet", keys | {"number_of_epochs": 3})
    model, inputs = PhonationModel.load(folder), (torch.randn(2, 64, 384) * 9 - 40, torch.tensor([64, 30]))
    expected = model(*inputs)
    assert results["epochs"] == 3
    torch.testing.assert_close(model.cuda()(inputs[0].cuda(), inputs[1]).cpu()[0], expected[0], atol=1e-2, rtol=0)
