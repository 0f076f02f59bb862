"""Preparing a corpus, and handing batches to the training loop."""

import itertools
import tempfile
import time
from pathlib import Path
from statistics import mean

from measure import Row, alone, seconds_of
from training_jobs import SIZES, corpus_folder, make_recipe, untrained_encoder

TASKS = (("pmsing", "pnet", "P-Net"), ("tgcritic", "tgcritic", "TG-Critic"))
BATCHES = 60
STEP_SECONDS = 0.03  # a pause that stands for a GPU's step, during which workers get ahead


def our_preparation(yaml, keys, data, folder):
    """With an empty cache, so that it includes the check of every file."""
    own = {"timbre_encoder": untrained_encoder(folder)} if yaml == "tgcritic" else {"source_singer": "all"}
    keys = keys | {"cache_folder": str(folder / "cache"), "data_folder": str(data)}
    import pmsing.training  # noqa: F401
    import tgcritic.training  # noqa: F401

    return (seconds_of(lambda: make_recipe(yaml, keys, **own).prepare()),)


def plain_preparation(yaml, device, data, folder):
    import numpy as np
    import torch
    from plain import phonation, quality

    def prepare():
        encoder = quality.cross().to(device)
        for i, path in enumerate(sorted(data.rglob("*.wav"))):
            if yaml == "tgcritic":
                torch.save(quality.features_of(path, encoder, device), folder / f"{i}.pt")
            else:
                np.save(folder / f"{i}.npy", phonation.features_of(path))

    return (seconds_of(prepare),)


def preparation(keys, sizes):
    with tempfile.TemporaryDirectory() as scratch:  # librosa compiles once after its installation
        alone(plain_preparation, "pnet", keys["device"], corpus_folder("pmsing", keys, SIZES["small"]), Path(scratch))
    for name in sizes:
        for task, yaml, title in TASKS:
            with tempfile.TemporaryDirectory() as scratch:
                place = corpus_folder(task, keys, SIZES[name]), Path(scratch)
                ours = alone(our_preparation, yaml, keys, *place)
                yield Row(f"{title} preparation, {name}", alone(plain_preparation, yaml, keys["device"], *place), ours)


def handing_over(yaml, keys, path, folder):
    """The training process's mean seconds for a batch, over several epochs.

    With no GPU, held features lie on torch's `meta` device, which leaves out just the part that a GPU would do.
    """
    import torch

    from singlab.training import loading

    own = {"timbre_encoder": untrained_encoder(folder)} if yaml == "tgcritic" else {}
    (recipe := make_recipe(yaml, keys, num_workers=2 * (path == "workers"), **own)).prepare()
    loading.room_on = lambda device: 0
    loader = recipe.loader("train")
    if path == "held":
        loader.dataset.hold(torch.device("meta" if keys["device"] == "cpu" else keys["device"]))
    batches, times = itertools.chain.from_iterable(itertools.repeat(loader)), []
    for _ in range(BATCHES):
        times.append(seconds_of(lambda: next(batches)))
        time.sleep(STEP_SECONDS)
    return (mean(times[1:]),)


def loading(keys, sizes):
    """Here the baseline is singlab's own reading from disk in the training process."""
    for _, yaml, title in TASKS if "large" in sizes else ():
        with tempfile.TemporaryDirectory() as scratch:
            disk = alone(handing_over, yaml, keys, "disk", Path(scratch))
            for path, words in {"held": "held on the device", "workers": "from workers"}.items():
                yield Row(f"{title} batch, {words}", disk, alone(handing_over, yaml, keys, path, Path(scratch)))
