from pathlib import Path

import pytest
from helpers import ROOT, make_recipe

from singlab.errors import InputError
from singlab.training.options import parse_options
from singlab.training.settings import load_settings
from singlab.training.yaml_tree import Typed

PNET = (ROOT / "hparams/pnet.yaml").read_text()


def typed(*words):
    overrides = parse_options(["pnet", *words]).overrides
    return load_settings("pnet", {key: Typed(value) for key, value in overrides.items()})


def edited(tmp_path, old, new):
    assert old in PNET
    (tmp_path / "pnet.yaml").write_text(PNET.replace(old, new, 1))
    return tmp_path / "pnet.yaml"


def test_pnet_yaml_has_the_papers_settings():
    settings = load_settings("pnet")
    keys, built = settings.keys, settings.build()
    assert (keys.number_of_epochs, keys.batch_size, keys.lr) == (50, 16, 1e-4)
    assert (built["loss"].smoothing_weight, built["loss"].tau, built["lr_annealing"].annealing_factor) == (
        0.15,
        16,
        0.8,
    )
    assert (built["frontend"].size, built["frontend"].hop, len(built["network"].blocks)) == (384, 0.01, 5)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("--smothing_weight=1", "did you mean 'smoothing_weight'"),
        ("--prec=bf16", "no such key"),
        ("--test", "unknown option"),
        ("--network={dept: 3}", "unknown key 'dept' .did you mean 'depth'"),
        ("--rnn=transformer", "rnn: should be 'lstm'"),
        ("--lr=fast", "lr: should be a valid number"),
        ("--batch_size=0", "batch_size"),
        ("--max_grad_norm=-1", "max_grad_norm"),
        ("--fold=2", "must be below folds"),
        ("--sample_rate=16000", "f_max"),
        ("--ensemble_weights=[1,", "not valid YAML"),
    ],
)
def test_bad_options_stop_with_their_cause(word, cause):
    with pytest.raises(InputError, match=cause):
        typed(word).build()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tolerance:", "tolerence:", r"pnet.yaml:\d+: nothing uses 'tolerence' .did you mean 'tolerance'"),
        ("\ntau: 16", "\ntau: 16\ntua: 4", "nothing uses 'tua'"),
        ("  min_frames:", "  min_frame:", "unknown key 'min_frame'"),
        ("\ntau: 16", "\ntau: 16\ntau: 4", "not valid YAML"),
        ("models.PNet", "models.PNett", "no such class"),
    ],
)
def test_bad_edits_stop_with_their_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(edited(tmp_path, old, new)).build()


def test_values_arrive_as_typed():
    settings = typed(
        "--data_folder", "2024/a=b #1", "--source_singer=01,02", "--deltas=no", "--lr=3.3e-4", "--splits=None"
    )
    keys = settings.keys
    assert (keys.data_folder, keys.source_singer, keys.splits) == (Path("2024/a=b #1"), ["01", "02"], None)
    built = settings.build()
    assert (built["frontend"].size, built["opt_class"].keywords["lr"]) == (128, 3.3e-4)
    assert typed("--source_singer=[DM, VF]", "--precision=bf16").keys.source_singer == ["DM", "VF"]
    replaced = typed("--lr_annealing=!new:speechbrain.nnet.schedulers.StepScheduler {initial_value: 0.1}")
    assert type(replaced.build()["lr_annealing"]).__name__ == "StepScheduler"


def test_the_folder_follows_the_values_however_they_are_given(tmp_path, tiny):
    def folder(yaml="pnet", **overrides):
        return make_recipe(yaml, tiny | overrides).plan().folder

    default = folder()
    assert (default.parts[:2], default.name) == (("results", "pnet"), "1")
    assert folder(number_of_epochs=9, num_workers=2, device="auto") == default
    assert folder(seed=2) == default.with_name("2")
    assert folder(edited(tmp_path, "lr: 0.0001", "lr: 1e-4  # the same")) == default
    assert folder(edited(tmp_path, "\ntau: 16", "\ntau: 4")) == folder(tau=4.0) != default
    assert len({default, folder(split_seed=1), folder(synthetic_seed=1), folder(source_singer="MM")}) == 4


def test_a_variant_states_what_differs_and_its_runs_yaml_stands_alone():
    Path("sub").mkdir()
    Path("sub/pnet.yaml").write_text("base: pnet\nlr: 0.5\nquick: {batch_size: 3}\ndecoder: {smoothing_frames: 3}\n")
    network = "network: !new:pmsing.models.LiteNet {input_size: !ref <frontend.size>, width: !ref <width>}\nwidth: 8\n"
    Path("sub/second.yaml").write_text("base: pnet.yaml\n" + network)
    settings = load_settings("sub/second.yaml", quick=True)
    built = settings.build()
    assert (load_settings("sub/second.yaml").keys.lr, settings.keys.batch_size, settings.keys.number_of_epochs) == (
        0.5,
        3,
        25,
    )
    assert (built["decoder"].min_frames, built["decoder"].reach, built["network"].input_size) == (5, 1, 192)
    Path("alone.yaml").write_text(settings.source)
    assert "base:" not in settings.source and load_settings("alone.yaml").identity() == settings.identity()
    with pytest.raises(InputError, match="--depth: .* uses no such key"):
        load_settings("sub/second.yaml", {"depth": 3})


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("base: pnet\nlearning_rate: 1", "base: a", "a.yaml:2: nothing uses 'learning_rate'"),
        ("", "base: pnet\nquick:\n  dpeth: 1", "b.yaml:3: nothing uses 'dpeth' .did you mean 'depth'"),
        ("", "base: pnett", "base: pnett: no such YAML file .did you mean 'pnet'"),
        ("base: b", "base: a", "starts from this file in turn"),
    ],
)
def test_a_faulty_variant_is_named(first, second, cause):
    Path("a.yaml").write_text(first)
    Path("b.yaml").write_text(second)
    with pytest.raises(InputError, match=cause):
        load_settings("b.yaml")
