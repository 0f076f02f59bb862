import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import flags, train, weights
from safetensors.torch import load_file

# Several commands in one start, which is most of the time.
DRIVER = """
import json, sys
from singlab.errors import console
from singlab.training.options import parse_options
from singlab.training.experiment import run_recipe

with console():
    for words in json.loads(sys.argv[1]):
        print(run_recipe(parse_options(words)))
"""


def torchrun(*arguments):
    loopback = ["--nproc_per_node=2", "--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0", "--local_addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *loopback, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


def together(*commands):
    Path("driver.py").write_text(DRIVER)
    return torchrun("driver.py", json.dumps([[yaml, *flags(overrides)] for yaml, overrides in commands]))


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_every_recipe_runs_and_resumes_in_two_processes(tiny, lite, keys, annotation, device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("needs two CUDA GPUs")
    tiny, lite, keys, annotation = (own | {"device": device} for own in (tiny, lite, keys, annotation))
    cold = lite | {"number_of_epochs": 1, "batch_size": 3, "cache_folder": "cold", "synthetic_size": 0.04}
    common = {key: tiny[key] for key in ("cache_folder", "device")}
    adapted = common | {"pretrained": "whole", "number_of_epochs": 1}
    done = together(
        ("pnet_lite", cold | {"output_folder": "two"}),
        ("pnet_demo", tiny | {"output_folder": "whole"}),
        ("pnet_demo", tiny | {"output_folder": "resumed", "number_of_epochs": 1}),
        ("pnet_demo", tiny | {"output_folder": "resumed"}),
        ("apnet", adapted | {"output_folder": "apnet"}),
        ("adapt", adapted | {"output_folder": "adapt"}),
        (
            "timbre",
            common | {"synthetic_size": 0.1, "number_of_epochs": 1, "batches_per_epoch": 2, "output_folder": "t"},
        ),
        ("tgcritic_quick", keys | {"number_of_epochs": 1, "output_folder": "critic"}),
        ("yj16k", annotation | {"output_folder": "yj16k"}),
        ("pnet_demo", tiny | {"output_folder": "whole", "lr": 0.5}),
    )
    assert done.returncode and len(re.findall("error: whole: holds a run with other settings", done.stderr)) == 1
    assert "Resuming after epoch 1" in done.stderr
    assert device == "cuda" or weights(Path("whole")) == weights(Path("resumed"))
    assert [results(name)["processes"] for name in ("apnet", "adapt", "t", "critic", "yj16k")] == [2] * 5

    # Two processes prepare once, and then train and validate the model that one does.
    assert (
        done.stderr.split("pnet_lite on")[0].count("Making the synthetic corpus")
        == done.stdout.count("Results: two")
        == 1
    )
    _, alone = train("pnet_lite", cold | {"output_folder": "one"})
    assert results("two")["valid"] == pytest.approx(alone["valid"], abs=2e-3)
    one, two = (load_file(f"{name}/model/model.safetensors") for name in ("one", "two"))
    assert max(float((one[name] - two[name]).abs().mean()) for name in one) < 1e-4


FAILING = """
import os, signal, sys, time, torch.distributed
from pmsing.brains import DetectionBrain
from singlab.errors import console
from singlab.training.options import parse_options
from singlab.training.experiment import run_recipe

def fit_batch(brain, batch, step=DetectionBrain.fit_batch):
    if os.environ["RANK"] == "1" and brain.epoch_counter.current == 2:
        os.kill(os.getpid(), signal.SIGKILL) if sys.argv[1] == "killed" else 1 / 0
    return step(brain, batch)

DetectionBrain.fit_batch = fit_batch
torch.distributed.destroy_process_group = lambda: time.sleep(1000)  # as NCCL's can, once a process has failed
with console():
    run_recipe(parse_options(sys.argv[2:]))
"""


@pytest.mark.parametrize("how", ["killed", "raises"])
def test_when_one_process_dies_the_job_ends_with_its_checkpoint(tiny, how):
    Path("driver.py").write_text(FAILING)
    done = torchrun("driver.py", how, "pnet_demo", *flags(tiny), "--output_folder=run")
    assert done.returncode and Path("run/checkpoints/CKPT+epoch-0001/model.ckpt").is_file()
