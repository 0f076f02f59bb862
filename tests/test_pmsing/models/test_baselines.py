import numpy as np
import pytest
import torch
from helpers import make_recipe, tone, train

from pmsing import Detector
from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.labels import MODES, vocabulary
from pmsing.models import VowelMel
from pmsing.models.vd_rann import detect_vowels
from singlab.annotations import read_annotation
from singlab.io.cache import Cache
from singlab.training.settings import load_settings

SMALL = {"sample_rate": 16000, "n_fft": 1024, "n_mels": 32, "f_max": 8000, "lr": 0.01, "widths": [8, 8]}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(
    ("yaml", "own"),
    [("smoothing_crnn", {"rnn_size": 4, "rnn_layers": 1}), ("smoothing_crnn", {"rnn": "none"}), ("vd_rann", {})],
)
def test_a_baseline_learns_and_detects_as_it_was_tested(tiny, yaml, own, device):
    common = {key: tiny[key] for key in ("cache_folder", "synthetic_size", "batch_size")}
    folder, _ = train(yaml, keys := common | SMALL | own | {"number_of_epochs": 24, "device": device})
    history = torch.load(max(folder.glob("checkpoints/*/history.ckpt")))["epochs"]
    losses = [epoch["train"]["loss"] for epoch in history]
    # No answer that is the same for all singing can have a lower loss than the modes' own entropy.
    shares = make_recipe(yaml, keys).dataset.part("train")
    seconds = np.array(
        [[sum(s.duration for s in u.events if s.label == m) / u.duration for m in MODES] for u in shares]
    )
    sung = seconds.mean(axis=0)
    assert min(losses) < 0.8 * -(sung * np.log(sung / sung.sum())).sum(), losses
    detector, corpus = Detector.load(folder, device), synthetic_folder(Cache(tiny["cache_folder"]), 0, 0.06)
    for path in folder.glob("predictions/test/DM/*.csv"):
        found = [detector(corpus / f"DM/{path.stem}.wav"), read_annotation(path, vocabulary())]
        alone, batched = ([(s.onset, s.offset, s.label) for s in segments] for segments in found)
        assert alone == batched != []
    assert detector(np.zeros(16000), 16000) == []


def test_the_crnn_is_as_deep_as_pnet():
    def depth(yaml):
        layers = list(load_settings(yaml).build()["network"].modules())
        return [sum(isinstance(x, kind) for x in layers) for kind in (torch.nn.modules.conv._ConvNd, torch.nn.LSTM)]

    assert depth("smoothing_crnn") == depth("pnet") == [22, 10]


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_the_vowel_detector_finds_tones_and_dips_and_not_hiss(rate):
    hiss = np.diff(np.random.default_rng(0).normal(0, 0.05, rate // 5 + 2), 2)
    pieces = [np.zeros(rate // 5), tone(0.5, rate), hiss, tone(0.4, rate), 0.4 * tone(0.06, rate), tone(0.44, rate)]
    level = VowelMel(rate, 2048, 32, 8000)(torch.tensor(np.concatenate(pieces), dtype=torch.float32))[:, -1]
    np.testing.assert_allclose(detect_vowels(level.numpy(), 12, 3), [(20, 70), (90, 133), (133, 180)], atol=2)
    assert detect_vowels(np.full(100, -70.0), 12, 3) == []
