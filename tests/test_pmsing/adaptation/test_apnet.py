import json
import random
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import speechbrain as sb
import torch
from helpers import ROOT, flags, make_recipe, train, weights

from pmsing import Detector
from pmsing.adaptation.discriminator import singer_loss
from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.models import PhonationModel
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache


@pytest.fixture
def corpus(tiny):
    return Path(shutil.copytree(synthetic_folder(Cache(tiny["cache_folder"]), 0, tiny["synthetic_size"]), "data"))


@pytest.fixture
def keys(tiny, corpus):
    """For adapting a P-Net whose folder and split are not the defaults."""
    parent, _ = train("pnet_demo", tiny | {"data_folder": corpus, "split_seed": 4})
    shared = {key: tiny[key] for key in ("cache_folder", "device", "precision", "batch_size", "number_of_epochs")}
    return shared | {"pretrained": parent / "model"}


@pytest.mark.draws
def test_only_the_encoder_moves_and_the_split_is_the_parents(keys):
    folder, results = train("apnet", keys)
    parent = keys["pretrained"].parent
    old, new = (PhonationModel.load(path).state_dict() for path in (parent, folder))
    moved = {name for name in old if not torch.equal(old[name], new[name])}
    assert moved and all(name.startswith("network.encoder.") for name in moved)
    assert any(name.startswith("network.blocks.") and "running_mean" in name for name in old)
    assert (folder / "splits.csv").read_text() == (parent / "splits.csv").read_text()
    earlier = json.loads((parent / "results.json").read_text())
    assert results["before"]["source"]["frame_accuracy"] == earlier["test"]["frame_accuracy"]
    assert results["before"]["target"] == earlier["other_singers"]["MM"]
    assert (folder / "embeddings.png").stat().st_size and set(results["test"]) == {"source", "target"}


@pytest.fixture
def plus(lite, corpus, monkeypatch):
    """The same for a P-Net+, which is taken to hear every mode however little it has learnt."""
    for name in ("LEAST_SECONDS", "LEAST_SHARE", "WHOLE_SPAN"):
        monkeypatch.setattr(f"pmsing.normalisation.{name}", 0)
    parent, _ = train("pnet_plus", lite | {"data_folder": corpus, "number_of_epochs": 12, "batch_size": 2, "copies": 1})
    return {key: lite[key] for key in ("cache_folder", "device")} | {"pretrained": parent, "number_of_epochs": 1}


def test_apnet_plus_keeps_one_network_under_two_normalisations_and_scores_each_as_saved(plus, corpus):
    (recipe := make_recipe("apnet_plus", plus)).prepare()
    assert any((recipe.variants[u.id][0].targets() > 0).any() for u in recipe.sung)  # the model's own labels
    folder, results = train("apnet_plus", plus)
    old, target, source = (
        PhonationModel.load(path).state_dict() for path in (plus["pretrained"], folder, folder / "source_model")
    )
    assert {name for name in old if not torch.equal(target[name], source[name])} == {"frontend.mean"}
    assert torch.equal(source["frontend.mean"], old["frontend.mean"])
    for side, name in (("source", "source_model"), ("target", "model")):
        own = plus | {"pretrained": folder / name, "data_folder": corpus, "shift": False, "number_of_epochs": 0}
        assert train("adapt", own)[1]["test"][side]["frame_accuracy"] == results["test"][side]["frame_accuracy"]
    assert train("apnet_plus", plus, test_only=True)[1]["test"] == results["test"]


def test_a_synthetic_target_has_the_shares_asked_for_and_is_tested_on_other_singing(keys):
    own = {"synthetic_target": "random", "target_shares": [8, 2, 0], "synthetic_size": 0.2}
    recipe = make_recipe("adapt", {"pretrained": keys["pretrained"], "cache_folder": keys["cache_folder"]} | own)
    labels = [segment.label for u in recipe.target_train + recipe.target_test for segment in u.segments]
    assert "pressed" not in labels and labels.count("breathy") > 1.5 * labels.count("neutral") > 0
    assert not {u.recording for u in recipe.unlabelled} & {u.recording for u in recipe.target_test}
    assert not any(u.segments for u in recipe.unlabelled)


@pytest.mark.parametrize(("yaml", "fixture"), [("apnet", "keys"), ("apnet_plus", "plus")])
def test_the_targets_labels_cannot_reach_the_weights(yaml, fixture, corpus, request):
    first, before = train(yaml, keys := request.getfixturevalue(fixture))
    manifest, rng = corpus / "MM/PMSing_MM_corrected.json", random.Random(0)
    content = json.loads(manifest.read_text())
    for fields in content.values():
        edges = sorted(rng.sample(range(fields["duration"]), 4))
        fields |= {"phonation_list": rng.choices("BNP", k=2), "seg_on_Ulist": edges[::2], "seg_off_Ulist": edges[1::2]}
    manifest.write_text(json.dumps(content))
    second, after = train(yaml, keys)
    assert first != second and before["test"]["target"] != after["test"]["target"]
    assert weights(first) == weights(second)


def test_a_killed_adaptation_resumes_with_both_optimizers(keys):
    command = [sys.executable, ROOT / "tests/kill_driver.py", "4", "apnet", *flags(keys | {"number_of_epochs": 12})]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for part in ("model", "discriminator", "optimizer", "discriminator_optimizer"):
        states = [torch.load(f"{name}/checkpoints/CKPT+epoch-0012/{part}.ckpt") for name in ("killed", "unbroken")]
        torch.testing.assert_close(*(state.get("state", state) for state in states), atol=0, rtol=0)


def test_a_folder_of_unlabelled_audio_is_a_target(keys, corpus):
    song = np.concatenate([np.zeros(200_000), *(Audio(path).read(16000) for path in corpus.glob("SF/*.wav"))])
    write_wav(Path("mine/long take.wav"), song, 16000)
    command = [sys.executable, ROOT / "recipes/apnet/train.py", ROOT / "hparams/apnet.yaml", *flags(keys)]
    done = subprocess.run([*command, "--target_folder=mine", "--output_folder=run"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "mine has no labels" in done.stdout
    assert Detector.load("run/model").model.provenance["adapted_to"] == "mine"
    assert weights(Path("run")) != weights(keys["pretrained"].parent)


def test_bad_targets_are_refused(keys):
    for change, cause in [
        ({"pretrained": None}, "--pretrained"),
        ({"target_singer": "DM"}, "is a source singer"),
        ({"target_singer": "XX"}, "no singer 'XX'"),
        ({"target_singer": "MM", "target_folder": "data"}, "not both"),
        ({"target_shares": [1, 1, 1]}, "there is none"),
        ({"synthetic_target": "room", "target_shares": [0, 0, 0]}, "above 0"),
        ({"discriminator_input": [9]}, "scales run from 0 to 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            train("apnet", keys | change)


def test_singer_loss_is_equation_6():
    logits = torch.tensor([0.0, 2.0, -1.0])
    torch.testing.assert_close(singer_loss([logits], source=True), -logits.sigmoid().log().mean())
    torch.testing.assert_close(singer_loss([logits], source=False), -(1 - logits.sigmoid()).log().mean())
    weighted = singer_loss([logits], source=True, weights=[torch.tensor([4.0, 0, 2])])
    torch.testing.assert_close(weighted, singer_loss([logits[[0, 0, 2]]], source=True))


@pytest.mark.cuda
def test_cuda_back_propagates_through_the_frozen_decoder(keys):
    folder, _ = train("apnet", keys | {"device": "cuda", "precision": "auto"})
    assert weights(folder) != weights(keys["pretrained"].parent)


def test_equation_7_moves_the_target_towards_the_source_and_equation_6_tells_them_apart(keys):
    recipe = make_recipe("apnet", keys | {"discriminator_steps": 1})
    recipe.prepare()
    source, target = (next(iter(recipe.batches(some))) for some in (recipe.dataset.part("train"), recipe.sung))

    def step(encoder_lr, discriminator_lr, detection_weight, adversarial_weight):
        """The change in the mean logit of the source's and of the target's frames, and in the detection loss."""
        brain = recipe.make_brain(recipe.plan())
        brain.keys = brain.keys.model_copy(update={"adversarial_weight": adversarial_weight})
        brain.opt_class = partial(torch.optim.SGD, lr=encoder_lr)
        brain.hparams.discriminator_opt_class = partial(torch.optim.SGD, lr=discriminator_lr)
        loss, brain.target_set = brain.hparams.loss, Repeated(target)
        brain.hparams.loss = lambda *sides: detection_weight * loss(*sides)

        @torch.no_grad()
        def measure():
            frames = [brain._look(batch.features, batch.lengths, decode=True) for batch in (source, target)]
            logits = [torch.stack(brain.modules.discriminator(seen)).mean() for seen, _ in frames]
            return torch.stack([*logits, loss(frames[0][1], source.targets).mean()])

        brain.batches_per_epoch = 1
        brain.on_fit_start()
        brain.modules.eval()
        before = measure()
        brain.train_sampler, brain.step = SimpleNamespace(weights=[1]), 1
        brain.on_stage_start(sb.Stage.TRAIN, 1)
        brain.fit_batch(source)
        return (measure() - before).tolist()

    assert step(1e-3, 0, 0, 1)[1] > 0
    assert step(1e-3, 0, 1, 0)[2] < 0
    raised_source, raised_target, _ = step(0, 1e-2, 0, 0)
    assert raised_source > raised_target


@pytest.mark.parametrize(("scores", "expected"), [([0.8, 0.76, 0.78, 0.7], 3), ([0.5, 0.6, 0.4], 2)])
def test_the_latest_epoch_that_keeps_the_source_is_chosen(keys, scores, expected):
    recipe = make_recipe("apnet", keys | {"max_source_drop": 0.05})
    recipe.prepare()
    brain = recipe.make_brain(recipe.plan())
    brain.source_before = 0.8
    brain.history.epochs += [{"epoch": i, "valid": {"f_score": f, "loss": 1}} for i, f in enumerate(scores, 1)]
    assert brain.best_epoch == expected


class Repeated(list):
    def __init__(self, batch):
        super().__init__([batch])
        self.batch_sampler = SimpleNamespace(set_epoch=lambda epoch: None)


def test_the_rate_decays_once_after_each_epoch(keys):
    folder, _ = train("apnet", keys | {"number_of_epochs": 3, "lr": 0.001, "lr_decay": 0.5})
    assert re.findall(r"lr (\S+),", (folder / "train_log.txt").read_text()) == ["1.00e-03", "5.00e-04", "2.50e-04"]
