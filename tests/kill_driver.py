"""kill_driver.py KILLS YAML [--key=value ...]: trains into unbroken/, and with kills at random into killed/.

Prints the epochs done at each kill.
"""

import json
import multiprocessing
import random
import sys
import time
from pathlib import Path

import matplotlib.figure  # noqa: F401  (the children inherit these imports)
import torch._dynamo
import torch.utils.tensorboard  # noqa: F401

import pmsing.training  # noqa: F401
from singlab.training.experiment import run_recipe
from singlab.training.options import parse_options
from singlab.training.run import trained_epochs


def start(folder):
    options = parse_options([*sys.argv[2:], f"--output_folder={folder}"])
    (child := multiprocessing.get_context("fork").Process(target=run_recipe, args=[options])).start()
    return child


def finish(folder):
    (child := start(folder)).join()
    assert child.exitcode == 0


def wait_for_an_epoch(child, folder):
    before = trained_epochs(folder)
    while trained_epochs(folder) == before:
        assert child.is_alive()
        time.sleep(0.002)


reference = start(folder := Path("unbroken"))
wait_for_an_epoch(reference, folder)
started = time.perf_counter()
wait_for_an_epoch(reference, folder)
wait_for_an_epoch(reference, folder)
epoch_seconds = (time.perf_counter() - started) / 2
reference.join()

rng, epochs, folder = random.Random(0), [], Path("killed")
for _ in range(int(sys.argv[1])):
    child, moment = start(folder), rng.random()
    if moment > 0.25:  # else while it starts up
        wait_for_an_epoch(child, folder)
    if moment > 0.65:  # in the middle of writing a checkpoint
        while child.is_alive() and not any((folder / "checkpoints").glob(".partial*")):
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.01))
    else:
        time.sleep(rng.uniform(0, epoch_seconds if moment > 0.25 else 0.6))
    child.kill()
    child.join()
    assert child.exitcode == -9
    epochs.append(trained_epochs(folder))
finish(folder)
print(json.dumps(epochs))
