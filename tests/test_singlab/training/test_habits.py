"""What a SpeechBrain user expects of a Brain, its YAML and its command line."""

import json
import re
import runpy
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import speechbrain as sb
import torch
from helpers import ROOT, flags, make_recipe, train, weights
from speechbrain.nnet import schedulers
from speechbrain.utils.run_opts import RunOptions

from pmsing import Detector
from pmsing.brains import DetectionBrain
from singlab import code
from singlab.errors import InputError
from singlab.plugins import import_file
from singlab.training.experiment import SHIPPED_SCRIPTS, run_recipe
from singlab.training.keys import RunKeys
from singlab.training.options import parse_options
from singlab.training.run_options import INSTEAD
from singlab.training.schedules import make_schedule
from singlab.training.settings import load_settings
from singlab.training.yaml_tree import Typed

OWN_BRAINS = """
from pmsing.adaptation.brain import AdaptationBrain
from pmsing.brains import DetectionBrain
from tgcritic.brains import CriticBrain

STAGES = []


class Spy:
    def compute_forward(self, batch, stage):
        STAGES.append(("forward", stage.name))
        return super().compute_forward(batch, stage)

    def compute_objectives(self, outputs, batch, stage):
        STAGES.append(("objectives", stage.name))
        return super().compute_objectives(outputs, batch, stage) + self.hparams.my_weight * outputs.square().mean()


class Detection(Spy, DetectionBrain): ...
class Adaptation(Spy, AdaptationBrain): ...
class Quality(Spy, CriticBrain): ...


class FromScratch(DetectionBrain):
    def compute_forward(self, batch, stage):
        probabilities = super().compute_forward(batch, stage)
        return probabilities.roll(1, -1) if stage.name == "TEST" else probabilities, "something else"

    def compute_objectives(self, outputs, batch, stage):
        settings = self.hparams
        return settings.my_weight * settings.loss(outputs[0], batch.targets).mean()
"""
SB = "!new:speechbrain.nnet.schedulers."
LOGGERS = "!new:speechbrain.utils.train_logger."


@pytest.fixture
def own():
    Path("own_brains.py").write_text(OWN_BRAINS)
    import_file(Path("own_brains.py"))
    yield sys.modules["own_brains"]
    del sys.modules["own_brains"]
    code._file.cache_clear()


def variant(text, name="mine.yaml"):
    Path(name).write_text(text)
    return name


def history(folder):
    return torch.load(max(Path(folder).glob("checkpoints/*/history.ckpt")))["epochs"]


def test_a_brain_reads_its_own_keys_and_runs_at_every_stage(own, tiny, keys, trained):
    adapted = {"cache_folder": tiny["cache_folder"], "pretrained": trained, "number_of_epochs": 1}
    for base, brain, others in (
        ("pnet_demo", "Detection", tiny),
        ("apnet", "Adaptation", adapted),
        ("tgcritic_quick", "Quality", keys),
    ):
        own.STAGES.clear()
        train(variant(f"base: {base}\nbrain: !name:own_brains.{brain}\nmy_weight: 0.1\n"), others)
        assert set(own.STAGES) == {(step, stage.name) for step in ("forward", "objectives") for stage in sb.Stage}


def test_an_own_key_counts_and_a_misspelt_one_is_caught(own, tiny):
    yaml = variant("base: pnet_demo\nbrain: !name:own_brains.Detection\nmy_weight: 0\n")
    plain, same, other = (
        train(*run)[0] for run in (("pnet_demo", tiny), (yaml, tiny), (yaml, tiny | {"my_weight": 5}))
    )
    assert weights(plain) == weights(same) != weights(other)
    with pytest.raises(InputError, match="--my_wieght: .*did you mean 'my_weight'"):
        load_settings(yaml, {"my_wieght": 1})
    with pytest.raises(InputError, match="mine.yaml:3: nothing uses 'my_wieght' .did you mean 'my_weight'"):
        load_settings(variant(Path(yaml).read_text().replace("weight", "wieght")))
    with pytest.raises(InputError, match="reads hparams.my_weight, which the YAML lacks"):
        train(variant("base: pnet_demo\nbrain: !name:own_brains.Detection\n"), tiny)


def test_the_test_scores_what_the_brain_gives(own, tiny, trained):
    keys = {"cache_folder": tiny["cache_folder"], "pretrained": trained, "synthetic_size": 0.3, "number_of_epochs": 0}
    results = train(variant("base: pnet_demo\nbrain: !name:own_brains.FromScratch\nmy_weight: 1\n"), keys)[1]
    assert (
        results["test"]["frame_accuracy"]
        < 0.3
        < json.loads((trained / "results.json").read_text())["test"]["frame_accuracy"]
    )


def test_a_debug_run_is_short_and_never_taken_for_a_finished_one(tiny, monkeypatch):
    steps, fit_batch = [], DetectionBrain.fit_batch
    monkeypatch.setattr(DetectionBrain, "fit_batch", lambda self, batch: steps.append(1) or fit_batch(self, batch))
    words = [*flags(tiny | {"number_of_epochs": 3, "batch_size": 2}), "--output_folder=run", "--noprogressbar"]
    for more, count in (([], 4), (["--debug_batches", "3", "--debug_epochs=1", "--lr=0.1"], 3)):
        steps.clear()
        assert run_recipe(parse_options(["--debug", "pnet_demo", *words, *more])).startswith("DEBUG RUN")
        assert len(steps) == count and not list(Path().rglob("results.json")) and not Path("run").exists()
    assert Detector.load("run-debug").model.corpora == ["synthetic (a debug run)"]
    steps.clear()
    run_recipe(parse_options(["pnet_demo", *words]))
    assert len(steps) == 12


def test_accumulated_batches_take_the_step_of_one_large_batch(lite):
    """Lite has no BatchNorm. Its 8 training utterances are one batch, or 4 of which the last step gets what is left."""
    keys = lite | {"number_of_epochs": 1, "opt_class": Typed("!name:torch.optim.SGD {lr: 0.1}")}
    whole, parts, uneven = (
        train("pnet_lite", keys | {"batch_size": size, "grad_accumulation_factor": factor})[0]
        for size, factor in ((8, 1), (2, 4), (2, 3))
    )
    models = make_recipe("pnet_lite", keys).model, Detector.load(whole).model, Detector.load(parts).model
    start, one, four = (torch.nn.utils.parameters_to_vector(model.network.parameters()) for model in models)
    assert 100 * (four - one).norm() < (one - start).norm() < start.norm() / 10  # equal but for rounding
    assert "optimizer_step: 2" in next(uneven.glob("checkpoints/*/brain.ckpt")).read_text()


@pytest.mark.parametrize(
    "schedule",
    [
        SB + "NoamScheduler {lr_initial: 0.01, n_warmup_steps: 3}",
        SB + "CyclicCosineScheduler {n_warmup_steps: 5, lr_initial: 0.01, total_steps: 20}",
        "!name:torch.optim.lr_scheduler.OneCycleLR {max_lr: 0.01, epochs: 3}",
    ],
    ids=lambda text: re.search(r"(\w+) {", text)[1],
)
def test_a_resumed_run_equals_an_unbroken_one_with_accumulation_and_a_per_step_scheduler(tiny, schedule):
    keys = tiny | {"batch_size": 2, "grad_accumulation_factor": 3, "lr_annealing": Typed(schedule)}
    for name, epochs in (("whole", 3), ("resumed", 1), ("resumed", 3)):
        train("pnet_demo", keys | {"output_folder": name, "number_of_epochs": epochs})
    last = [torch.load(f"{name}/checkpoints/CKPT+epoch-0003/model.ckpt") for name in ("whole", "resumed")]
    torch.testing.assert_close(*last, atol=0, rtol=0)
    assert len({epoch["lr"] for epoch in history("resumed")}) > 1


@pytest.mark.parametrize(
    ("make", "interval", "expected"),
    [
        (lambda: schedulers.StepScheduler(1, 0.5, 1), "auto", [0.5, 0.25, 0.125]),
        (lambda: schedulers.StepScheduler(1, 0.5, 2), "auto", [1, 0.5, 0.5]),
        (lambda: schedulers.LinearScheduler(1, 0.2, 2), "auto", [0.2, 0.2, 0.2]),
        (lambda: schedulers.NewBobScheduler(1), "auto", [1, 0.5, 0.5]),
        (lambda: schedulers.ReduceLROnPlateau(patience=0, dont_halve_until_epoch=0), "auto", [1, 0.5, 0.5]),
        (lambda: schedulers.NoamScheduler(1, 4), "auto", [0.5, 1, (4 / 6) ** 0.5]),
        (lambda: schedulers.InverseSquareRootScheduler(1), "auto", [2**-0.5, 0.5, 6**-0.5]),
        (lambda: schedulers.CyclicLRScheduler(1, 5, 4), "auto", [3, 5, 3]),
        (lambda: schedulers.WarmCoolDecayLRSchedule(1, 8, 1, 99), "auto", [0.25, 0.5, 0.75]),
        (lambda: partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5), "auto", [0.5, 0.25, 0.125]),
        (lambda: partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5), "step", [0.25, 1 / 16, 1 / 64]),
        (lambda: partial(torch.optim.lr_scheduler.MultiStepLR, milestones=[2]), "auto", [1, 0.1, 0.1]),
        (lambda: partial(torch.optim.lr_scheduler.ReduceLROnPlateau, patience=0), "auto", [1, 0.1, 0.1]),
    ],
)
def test_each_schedulers_rates_by_hand(make, interval, expected):
    """After three epochs of two steps, with the losses 2, 3 and 1, and resumed before each."""
    rates, state = [], None
    for epoch, loss in enumerate([2, 3, 1], 1):
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)
        schedule = make_schedule(make(), optimizer, interval, 2)
        if epoch > 1:
            state = torch.load("state.ckpt")
            optimizer.load_state_dict(state[0])
            schedule.load_state_dict(state[1])
        for step in (2 * epoch - 1, 2 * epoch):
            optimizer.step()
            schedule.after_step(step)
        schedule.after_epoch(epoch, loss)
        rates.append(optimizer.param_groups[0]["lr"])
        torch.save([optimizer.state_dict(), schedule.state_dict()], "state.ckpt")
    assert rates == pytest.approx(expected)


def test_a_critic_takes_a_loss_and_a_scheduler_that_starts_anew_in_the_second_step(keys):
    text = f"""base: tgcritic_quick
loss: !new:torch.nn.CrossEntropyLoss {{label_smoothing: 1.0}}
lr_annealing: {SB}StepScheduler {{initial_value: !ref <lr>, decay_factor: 0.5, decay_drop: 1}}
train_logger: {LOGGERS}FileTrainLogger {{save_file: !ref <output_folder>/train_log.txt}}
"""
    folder, _ = train(variant(text), keys)
    first, second = history(folder), history(next(folder.glob("second_step*")))
    assert [epoch["lr"] for epoch in first + second] == pytest.approx([1e-3, 5e-4, 5e-4, 2.5e-4])
    assert min(epoch["train"]["loss"] for epoch in first + second) >= 1.098  # log 3, which only such smoothing forces
    starts = [line.split(",")[0].split(" - ")[0][:12] for line in (folder / "train_log.txt").read_text().splitlines()]
    assert starts == ["epoch: 1", "epoch: 2", "epoch: 3", "epoch: 4", "Epoch loaded"]


def test_a_logger_goes_on_after_a_resume_and_is_no_part_of_the_runs_identity(tiny):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    yaml = variant(
        f"base: pnet_demo\ntrain_logger: {LOGGERS}TensorboardLogger [!ref <output_folder>/<name>]\nname: tb\n",
        "pnet_demo.yaml",
    )
    for epochs in (1, 2):
        folder, _ = train(yaml, tiny | {"number_of_epochs": epochs})
    assert folder == make_recipe(ROOT / "hparams/pnet_demo.yaml", tiny).plan().folder
    events = EventAccumulator(str(folder / "tb")).Reload()
    assert [event.step for event in events.Scalars("f_score/valid")] == [1, 2] and events.Scalars("f_score/test")


def test_weights_and_biases_offline(tiny, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path.cwd()))
    logger = f"{LOGGERS}WandBLogger {{initializer: !name:wandb.init , project: p, dir: !ref <output_folder>}}"
    folder, _ = train(variant(f"base: pnet_demo\ntrain_logger: {logger}\n"), tiny)
    logged = next(folder.glob("wandb/offline-run-*/*.wandb")).read_bytes()
    assert b"f_score" in logged and b"Epoch loaded" in logged


def test_compiling_and_eval_precision_leave_a_model_that_loads(tiny, monkeypatch):
    graphs, stages, compile, forward = [], set(), torch.compile, DetectionBrain.compute_forward

    def backend(graph, inputs):  # inductor would take a minute
        graphs.append(graph)
        return graph

    def spy(self, batch, stage):
        stages.add((stage.name, torch.is_autocast_enabled("cpu")))
        return forward(self, batch, stage)

    monkeypatch.setattr(torch, "compile", lambda call, **options: compile(call, backend=backend))
    monkeypatch.setattr(DetectionBrain, "compute_forward", spy)
    monkeypatch.setenv("CXX", sys.executable)
    keys = {key: tiny[key] for key in ("cache_folder", "synthetic_size", "precision")} | {"copies": 1, "dilations": [1]}
    words = ["--compile", "--eval_precision=bf16", "--number_of_epochs=1", "--output_folder=run"]
    run_recipe(parse_options(["pnet_lite", *words, *flags(keys)]))
    assert graphs and stages == {("TRAIN", False), ("VALID", True), ("TEST", True)} and Detector.load("run")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(InputError, match="needs a C.. compiler"):
        train("pnet_lite", keys | {"compile": True})


def test_every_run_option_works_or_says_what_to_use():
    for option in RunOptions().keys() - {"overridden_args", "test_only"} - RunKeys.model_fields.keys():
        for words in ([f"--{option}"], [f"--{option}=1"], [f"--{option}", "3"]):
            with pytest.raises(InputError, match=re.escape(INSTEAD[option])):
                load_settings("pnet", parse_options(["pnet", *words]).overrides)
    with pytest.raises(InputError, match="mine.yaml:2: .*after each epoch"):
        load_settings(variant("base: pnet\nckpt_interval_minutes: 15\n"))


def test_the_shipped_scripts_share_the_commands_run_folders(monkeypatch):
    hashes = set()
    for script in {*ROOT.glob("recipes/*/*.py")} - {ROOT / "recipes/tables/run.py"}:
        monkeypatch.setattr(code, "_file", lambda module, script=script: script)
        hashes.add(code._parse.__wrapped__("__main__")[0])
    assert hashes == SHIPPED_SCRIPTS


def test_each_script_takes_the_steps_that_the_command_does(tiny, keys, annotation, trained, monkeypatch, capsys):
    common = {key: tiny[key] for key in ("cache_folder", "device")} | {"number_of_epochs": 1}
    for script, yaml, own in [
        ("apnet/train.py", "apnet", common | {"pretrained": train("pnet_demo", tiny)[0]}),
        ("pnet/train.py", "adapt", common | {"pretrained": trained, "steps": 1}),
        ("timbre/train.py", "timbre", common | {"synthetic_size": 0.1, "batches_per_epoch": 1}),
        ("tgcritic/train.py", "tgcritic_quick", keys),
        ("yj16k/annotate.py", "yj16k", annotation),
    ]:
        monkeypatch.setattr(sys, "argv", ["script", yaml, *flags(own), f"--output_folder={yaml}"])
        with suppress(SystemExit):
            runpy.run_path(ROOT / "recipes" / script, run_name="__main__")
        assert f"Results: {yaml}" in capsys.readouterr().out
        assert weights(Path(yaml)) == weights(train(yaml, own)[0])


def test_a_copied_script_brings_its_own_brain_and_its_edits_start_a_new_run(tiny):
    text = (ROOT / "recipes/pnet/train.py").read_text().replace("brain=DetectionBrain", "brain=Mine")
    brain = "class Mine(DetectionBrain):\n    def compute_objectives(self, *x):\n"
    brain += "        return self.hparams.my_weight * super().compute_objectives(*x)\n\n"
    Path("mine.py").write_text(text.replace("if __name__", brain + "if __name__"))
    command = [
        sys.executable,
        "mine.py",
        variant("base: pnet_demo\nmy_weight: 0\n"),
        *flags(tiny),
        "--output_folder=run",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "train loss 0.0000" in done.stderr, done.stderr
    assert "__main__" in json.loads(Path("run/settings.json").read_text())["trained_by"][0]["code"]
