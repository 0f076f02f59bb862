"""What the commit of format version 1 stored still opens. The folders are made by that commit's own code."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from helpers import ROOT, TINY, encode, flags, make_recipe, song_corpus, train, weights

from pmsing import Detector
from singlab.io.audio import Audio
from singlab.training.settings import load_settings
from tgcritic import Critic

COMMIT = "8bf193e"
DRIVER = """
import json, sys, av, matplotlib.figure
from singlab.training.options import parse_options
from singlab.training.recipe import run_recipe
from singlab.training.settings import Path, load_settings

matplotlib.figure.Figure.savefig = lambda self, path, **options: path.touch()
av.open = lambda *given, metadata_errors, open=av.open, **options: open(*given, **options)  # which PyAV 19 dropped
for words in json.loads(sys.argv[1]):
    run_recipe(parse_options(words))
from tgcritic import Critic
Path("fewshot.txt").write_text(str(Critic.load("fewshot")("rated/again.flac").score))
print(json.dumps({path.stem: load_settings(path).identity() for path in Path("hparams").glob("*.yaml")}))
"""


def convert(source, target):
    encode(target, np.concatenate(list(Audio(source).blocks(16000))), 16000, "flac")


@pytest.fixture(scope="module")
def old(cache_folder, corpus, whisper):
    """The checkout, with each run's YAML and keys."""
    archive = (
        subprocess.run(["git", "-C", ROOT, "archive", COMMIT], capture_output=True) if shutil.which("git") else None
    )
    if archive is None or archive.returncode:
        pytest.skip(f"needs the commit {COMMIT}")
    home, common = cache_folder.parent / "version_1", {"cache_folder": cache_folder, "device": "cpu"}
    critic = {"number_of_epochs": 1, "batches_per_epoch": 2, "batch_size": 4, "widths": [4, 4, 4], "size": 8}
    fewshot = {"speech_encoder": whisper[0], "encoder_width": 128, "encoder_layers": 2}
    fewshot |= {"depths": [2], "pair_weights": [0]}
    runs = {
        "pnet": ("pnet", common | TINY | {"data_folder": home / "songs", "sample_rate": 16000, "f_max": 8000}),
        "apnet": (
            "apnet",
            common | {"pretrained": home / "pnet", "target_folder": home / "songs", "number_of_epochs": 1},
        ),
        "critic": ("nus20", common | critic | {"data_folder": home / "rated"}),
        "fewshot": ("tgcritic_fewshot", common | fewshot | {"data_folder": home / "rated"}),
    }
    with FileLock(home.with_suffix(".lock")):
        if not (home / "identities.json").exists():
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(home, filter="data")
            song_corpus({"Ann": 3}, home / "songs", utterances=4)
            convert(home / "songs/Ann/song0.wav", home / "songs/Ann/again.flac")  # that version did not know copies
            shutil.copy(home / "songs/Ann/song0.csv", home / "songs/Ann/again.csv")
            (home / "rated").mkdir()
            rows = (corpus / "experts.csv").read_text().splitlines()[1:]
            first, rating = rows[0].split(",", 1)
            convert(corpus / first, home / "rated/again.flac")
            lines = ["path,label,score", *(f"{corpus}/{row}" for row in rows), f"again.flac,{rating}"]
            (home / "rated/ratings.csv").write_text("\n".join(lines))
            commands = [[yaml, *flags(keys), f"--output_folder={name}"] for name, (yaml, keys) in runs.items()]
            command, path = [sys.executable, "-c", DRIVER, json.dumps(commands)], {"PYTHONPATH": str(home)}
            done = subprocess.run(command, cwd=home, env=os.environ | path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            (home / "identities.json").write_text(done.stdout)
    return home, runs


@pytest.mark.parametrize("name", ["pnet", "apnet", "critic"])
def test_a_run_folder_is_tested_and_extended_with_its_own_split(old, name):
    (yaml, keys), stored = old[1][name], old[0] / name
    folder, before = Path(shutil.copytree(stored, "run")), json.loads((stored / "results.json").read_text())
    assert json.loads((folder / "settings.json").read_text())["format_version"] == 1
    keys = keys | {"output_folder": folder}
    for source, own in ((yaml, keys), (folder / "hyperparams.yaml", {"output_folder": folder})):
        results = train(source, own, test_only=True)[1]
        assert weights(folder) == weights(stored) and results["commit"] == before["commit"]
    for path in [stored / "splits.csv", *stored.glob("predictions/*/*/*.csv")]:
        assert (folder / path.relative_to(stored)).read_text() == path.read_text()
    results = train(yaml, keys | {"number_of_epochs": before["epochs"] + 1})[1]
    assert [trainer["from_epoch"] for trainer in results["trained_by"]] == [1, before["epochs"] + 1]


def test_model_folders_give_their_results_and_keep_their_guard(old):
    home, runs = old
    path, _, score, *_ = (home / "critic/predictions.csv").read_text().splitlines()[1].split(",")
    assert Critic.load(home / "critic/model")(path).score == pytest.approx(float(score), abs=1e-4)
    assert Detector.load(home / "apnet/model").model.corpora == ["songs (songs)"]
    for name in ("pnet", "critic"):
        yaml, keys = runs[name]
        recipe = make_recipe(yaml, keys | {"pretrained": home / name, "split_seed": 7})
        tested = [
            {line.split(",")[0] for line in text.splitlines() if line.endswith(",test")}
            for text in (recipe.dataset.splits_csv(), (home / name / "splits.csv").read_text())
        ]
        assert set() < tested[0] <= tested[1]
        assert {name.replace("again_", "song0_") for name in tested[0]} <= tested[1]  # nor was its copy learnt from


def test_a_few_shot_critic_keeps_its_front_end_and_its_run_folder_opens(old, whisper):
    home = old[0]
    result = Critic.load(home / "fewshot")(home / "rated/again.flac")
    assert result.score == pytest.approx(float((home / "fewshot.txt").read_text()), abs=1e-3)
    assert result.reasons.tone.value > 5 and result.reasons.tone.percentile is None and result.reasons.passages
    folder = Path(shutil.copytree(home / "fewshot", "run"))
    keys = {"output_folder": folder, "speech_encoder": str(whisper[0])}
    results = train(folder / "hyperparams.yaml", keys, test_only=True)[1]
    assert results == json.loads((home / "fewshot/results.json").read_text()) and weights(folder) == weights(
        home / "fewshot"
    )


def test_its_yamls_load_and_mean_what_todays_do(old):
    for name, identity in json.loads((old[0] / "identities.json").read_text()).items():
        settings = load_settings(old[0] / f"hparams/{name}.yaml")
        identity = {key: value for key, value in identity.items() if key not in settings.keys.unhashed}
        assert settings.build() and settings.identity() == identity, name
        if name not in ("adapt", "tgcritic_fewshot"):  # which have new methods
            assert load_settings(name).as_begun(identity).identity() == identity, name
