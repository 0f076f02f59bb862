"""A recording's gain changes no shipped model's answer."""

import numpy as np
import pytest
import torch
from helpers import ROOT

from pmsing import Detector
from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.models import PhonationModel
from singlab.io.audio import Audio
from singlab.io.cache import Cache
from singlab.model_folder import PARTS
from singlab.training.settings import load_settings

YAMLS = sorted(
    path.stem for name in ("pnet*", "smoothing_crnn", "vd_rann") for path in ROOT.glob(f"hparams/{name}.yaml")
)


@pytest.fixture(scope="module")
def singing(tiny):
    paths = sorted(synthetic_folder(Cache(tiny["cache_folder"]), 0, tiny["synthetic_size"]).glob("DM/*.wav"))
    return np.concatenate([Audio(path).read(48000) for path in paths[:2]])


def heard(yaml, overrides, samples):
    """An untrained model's probabilities, at three gains."""
    model = PhonationModel(*map(load_settings(yaml, overrides).build().get, PARTS)).eval()
    features = [
        torch.from_numpy(np.concatenate(list(model.feature_blocks(Audio(samples * gain, 48000)))))
        for gain in (1, 0.1, 10)
    ]
    model.frontend.fit(features[:1])
    with torch.no_grad():
        inputs = torch.stack(features)
        return model.frontend.normalise(inputs), model(inputs, torch.full([3], len(features[0])))


@pytest.mark.parametrize("yaml", YAMLS)
def test_the_network_gets_the_same_input_at_any_gain(yaml, singing, request):
    own = {"speech_encoder": str(request.getfixturevalue("whisper")[0])} if yaml == "pnet_ssl" else {}
    inputs, probabilities = heard(yaml, own, singing)
    for other in (1, 2):
        assert (inputs[other] - inputs[0])[:, :-1].abs().mean() < 0.02  # VD-RANN's last is its detector's level
        assert (probabilities[other].argmax(dim=1) == probabilities[0].argmax(dim=1)).float().mean() > 0.95


def test_the_papers_features_do_follow_the_gain(singing):
    inputs, _ = heard("pnet_demo", {"relative_level": False}, singing)
    assert (inputs[1] - inputs[0]).abs().mean() > 0.2


@pytest.mark.parametrize("gain", [0.1, 10])
def test_a_trained_pnet_finds_the_same_segments(trained, singing, gain):
    detector = Detector.load(trained)
    assert list(detector(singing * gain, 48000)) == list(detector(singing, 48000)) != []
