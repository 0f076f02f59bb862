"""A run folder never passes old work off as new, and never loses finished work."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import flags, make_recipe, pmsing, tone, train, weights

from pmsing import Detector
from singlab import code
from singlab.errors import InputError
from singlab.io.audio import write_wav
from singlab.training.settings import load_settings
from singlab.training.yaml_tree import Typed


@pytest.fixture
def edit(monkeypatch):
    """Makes the hash see an edited copy of a module."""
    edited, find = {}, code._file
    monkeypatch.setattr(code, "_file", lambda module: edited.get(module) or find(module))

    def edit(module, addition="\nFACTOR = 2\n"):
        edited.clear()
        edited[module] = Path(shutil.copy(find(module), ".")).resolve()
        edited[module].write_text(find(module).read_text() + addition)
        code._parse.cache_clear()

    yield edit
    code._parse.cache_clear()


def test_all_code_that_decides_the_training_is_in_the_folders_name(tiny, keys, trained, edit):
    shared = {"cache_folder": tiny["cache_folder"], "pretrained": trained}
    recipes = [make_recipe(*own) for own in (("pnet_demo", tiny), ("apnet", shared), ("tgcritic_quick", keys))]
    folders = [recipe.plan().folder for recipe in recipes]
    for module, expected in {
        "pmsing.brains": [True, True, False],
        "pmsing.adaptation.brain": [False, True, False],
        "tgcritic.brains": [False, False, True],
        "singlab.training.brain": [True] * 3,
        "singlab.sequences": [True, True, False],
        "pmsing.models.vd_rann": [False] * 3,
    }.items():
        edit(module)
        assert [recipe.plan().folder != old for recipe, old in zip(recipes, folders, strict=True)] == expected, module
    edit("pmsing.brains", "\n# a comment\n")
    assert recipes[0].plan().folder == folders[0]


def test_a_users_function_counts_with_what_it_imports(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own_loss.py").write_text("def loss(x, weight):\n    from own_helper import scale\n    return scale * x\n")
    Path("own_helper.py").write_text("scale = 2\n")
    built = load_settings("pnet", {"loss": Typed("!name:own_loss.loss {weight: 1}")})
    assert {"own_loss", "own_helper"} <= code.code_hashes([built.build()]).keys()


def test_a_named_folder_refuses_changed_code_and_says_who_trained_it(tiny, edit, monkeypatch):
    keys = tiny | {"output_folder": "mine"}
    folder, first = train("pnet_demo", keys)
    edit("pmsing.brains")
    monkeypatch.setattr("singlab.training.run.environment", lambda: {"commit": "new", "versions": {}})
    for epochs in (2, 3):
        with pytest.raises(InputError, match=r"other code \(pmsing.brains changed"):
            train("pnet_demo", keys | {"number_of_epochs": epochs})
    tested = train("pnet_demo", keys, test_only=True)[1]
    assert (tested["commit"], tested["tested_with"]["commit"]) == (first["commit"], "new")
    assert Detector.load(folder).model.provenance["commit"] == first["commit"]
    recipe = make_recipe("pnet_demo", keys | {"number_of_epochs": 3})
    with (run := replace(recipe.plan(), allow_changed_code=True)).claim():
        trainers = recipe.execute(run)["trained_by"]
    assert [(own["from_epoch"], own["commit"]) for own in trainers] == [(1, first["commit"]), (3, "new")]


def test_a_finished_model_outlives_its_checkpoints(tiny):
    folder, results = train("pnet_demo", tiny)
    before = weights(folder)
    shutil.rmtree(folder / "checkpoints")
    for epochs in (1, 3):
        assert train("pnet_demo", tiny | {"number_of_epochs": epochs})[0] != folder
        with pytest.raises(InputError, match="has 2 epochs already"):
            train("pnet_demo", tiny | {"number_of_epochs": epochs, "output_folder": folder})
    assert train("pnet_demo", tiny) == (folder, results) and weights(folder) == before


def test_a_stray_folder_among_the_checkpoints_is_named_and_kept(tiny, caplog):
    folder, _ = train("pnet_demo", tiny)
    strays = [folder / "checkpoints" / name for name in ("CKPT+epoch-0002 copy", "CKPT+mine", "CKPT+epoch-0099")]
    for stray in strays[:2]:
        shutil.copytree(folder / "checkpoints/CKPT+epoch-0002", stray)
    strays[2].mkdir()
    assert train("pnet_demo", tiny | {"number_of_epochs": 3})[0] == folder
    assert all(stray.is_dir() and stray.name in caplog.text for stray in strays)


@pytest.mark.skipif(sys.platform != "linux", reason="uses a limit on the size of files, and /dev/full")
def test_a_full_disk_gets_a_message_and_spares_the_checkpoints(tiny):
    folder, _ = train("pnet_demo", tiny | {"output_folder": "run"})
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000,) * 2); import pmsing.cli as c; c.main()"
    )
    words = ["train", "pnet_demo", *flags(tiny | {"number_of_epochs": 3, "output_folder": folder})]
    done = subprocess.run([sys.executable, "-c", limited, *words], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr and "error: run/checkpoints" in done.stderr
    assert train("pnet_demo", tiny | {"number_of_epochs": 3, "output_folder": folder})[1]["epochs"] == 3
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", limited, "evaluate", *[folder / "references/test"] * 2]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, f"error: {os.strerror(28)}\n")


def test_a_name_that_is_too_long_stops_no_other_file(trained):
    names = ["x" * 300 + ".wav", "y" * 251 + ".wav", "good.wav"]
    for name in names[1:]:
        write_wav(Path(name), tone(1), 16000)
    done = pmsing(
        "detect", *names, "--model", trained, "--out", "out", "--format", "textgrid", "--report", "r.html", "--force"
    )
    assert done.returncode == 1 and done.stderr.count("name too long") == 3 and "Traceback" not in done.stderr
    assert Path("out/good.TextGrid").is_file() and Path("r_pages/good.html").is_file()


@pytest.mark.parametrize(
    ("yaml", "key", "value"),
    [
        *(("pnet", key, 10**9) for key in ("n_fft", "n_mels", "decoder_width", "rnn_layers", "batch_size")),
        ("pnet", "encoder_widths", [10**6]),
        ("pnet", "number_of_epochs", 10**400),
        ("pnet_lite", "copies", 10**9),
        ("pnet_lite", "dilations", [1] * 1000),
        ("smoothing_crnn", "smoothing_frames", 10**12),
        ("tgcritic", "convs", 10**6),
        ("tgcritic", "window_frames", 10**12),
        ("yj16k", "trees", 10**9),
    ],
)
def test_absurd_sizes_are_refused(yaml, key, value):
    with pytest.raises(InputError, match="less than or equal to|at most"):
        load_settings(yaml, {key: value}).build()


def test_a_config_that_asks_too_much_is_refused(trained):
    config = json.loads(Path(shutil.copytree(trained / "model", "model"), "config.json").read_text())
    config["network"]["arguments"] |= {"encoder_widths": [4096], "kernel_size": 255, "input_size": 1024}
    Path("model/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="config.json: .*limit of 1,000,000,000 parameters"):
        Detector.load("model")
