import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import make_recipe
from pretend_gpu import pretend_gpu

from singlab.training import distributed
from singlab.training.loading import HeldRows


def same(first, second):
    pairs = [pair for batches in zip(first, second, strict=True) for pair in zip(*batches, strict=True)]
    return pairs and all(torch.equal(a, b) if torch.is_tensor(a) else a == b for a, b in pairs)


def test_held_rows_are_padded_with_zeros():
    held = HeldRows([np.float32([[1], [2]]), np.float32([[3]])], [2, 1], 1, torch.device("cpu"))
    assert held.take([1, 0], np.arange(3))[..., 0].tolist() == [[3, 0, 0], [1, 2, 0]]


@pytest.mark.parametrize("yaml", ["pnet_lite", "tgcritic_quick"])
def test_batches_are_the_same_held_from_disk_and_from_workers(lite, keys, yaml, monkeypatch):
    own = lite if yaml == "pnet_lite" else keys | {"training_frames": 400}  # longer than some songs
    (recipe := make_recipe(yaml, own)).prepare()
    held = [recipe.loader(split) for split in ("train", "valid")]
    monkeypatch.setattr("singlab.training.loading.CPU_BYTES", 0)
    read = [recipe.loader(split) for split in ("train", "valid")]
    assert all(loader.dataset.held for loader in held) and not any(loader.dataset.held for loader in read)
    assert all(map(same, held, read))
    recipe.keys = recipe.keys.model_copy(update={"num_workers": 1})
    assert same(held[0], recipe.loader("train"))
    assert len(pickle.dumps(read[0].dataset)) < 1e6  # which is how a worker gets it on macOS and Python 3.14


@pytest.mark.pretend_gpu
def test_features_that_do_not_fit_the_gpu_come_pinned_from_lasting_workers(tiny, monkeypatch):
    monkeypatch.setattr("singlab.training.loading.CPU_BYTES", 0)
    with pretend_gpu(free_bytes=1000):
        (recipe := make_recipe("pnet_demo", tiny | {"device": "cuda"})).prepare()
        loader = distributed.shared(recipe.loader("train"))
    assert loader.num_workers and loader.pin_memory and loader.persistent_workers and not loader.dataset.held


def test_validation_at_15000_songs_reads_fewer_windows_than_training(keys):
    (recipe := make_recipe("tgcritic", keys | {"batches_per_epoch": 500, "batch_size": 32})).prepare()
    frames = 7500  # 4 minutes
    song = replace(recipe.examples["valid"][0], frames=frames, singing=np.packbits(np.ones(frames, bool)))
    recipe.examples |= {"valid": [song] * 3000, "test": [song]}
    by_song = recipe.scoring_windows("valid")[1]
    assert by_song[2999] == [(2999, 0.25), (2999, 0.75)] and sum(map(len, by_song)) == 6000 < 500 * 32
    assert len(recipe.scoring_windows("test")[1][0]) == 58


def test_the_second_step_needs_no_workers_and_so_no_file_handles(keys):
    recipe = make_recipe("tgcritic_quick", keys | {"num_workers": 1, "number_of_epochs": 1})
    with (run := recipe.plan()).claim():
        recipe.prepare()
        recipe.train(run)
    assert (loader := recipe.loader("train")).num_workers == 0
    batch, model = next(iter(loader)), recipe.model.eval()
    features = recipe.examples["train"][batch.songs[0]].features()
    with torch.no_grad():
        own = model.network.embed(next(model.windows(features, model.decoder.starts(features.voicing))))
    assert (own - batch.inputs[0]).abs().amax(dim=1).min() < 1e-5
