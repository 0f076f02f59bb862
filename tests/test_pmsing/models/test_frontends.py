import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import take, train
from torch.nn import functional as F

from pmsing import Detector
from pmsing.models import Frontend, LiteNet, PhonationModel, SpeechEncoder
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.hub import model_file

REAL = "facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module", params=["wav2vec2", "stable wav2vec2", "wavlm"])
def published(request, tmp_path_factory):
    """A narrow model with random weights, saved by transformers."""
    from transformers import AutoConfig, AutoModel

    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    sizes |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    torch.manual_seed(0)
    config = AutoConfig.for_model(request.param.split()[-1], **sizes, do_stable_layer_norm="stable" in request.param)
    (model := AutoModel.from_config(config).eval()).save_pretrained(folder := tmp_path_factory.mktemp("encoder"))
    return folder, model


def assert_states_equal(frontend, model, layers):
    samples = torch.from_numpy(take(2, 0))
    with torch.no_grad():
        states = model(F.pad((samples - samples.mean()) / samples.std(), (40, 40))[None], output_hidden_states=True)
    expected = torch.cat([states.hidden_states[layer][0] for layer in layers], dim=1)
    torch.testing.assert_close(frontend.train()(samples / 7)[:, :-1], expected, atol=2e-3, rtol=1e-3)


def test_the_layers_are_those_of_the_whole_model(published):
    assert_states_equal(SpeechEncoder(str(published[0]), [2, 0]), published[1], [2, 0])
    with pytest.raises(InputError, match="has the layers 0 to 3"):
        SpeechEncoder(str(published[0]), [4])


def test_a_real_wav2vec2():
    from transformers import AutoModel

    try:
        model_file(REAL, "model.safetensors")
    except InputError:
        pytest.skip(f"needs {REAL} from the Hugging Face Hub")
    assert_states_equal(SpeechEncoder(REAL, [1]), AutoModel.from_pretrained(REAL, num_hidden_layers=2).eval(), [1])


def test_chunks_equal_the_whole_recording(whisper, monkeypatch):
    monkeypatch.setattr("pmsing.models.model.FEATURE_CHUNK", 256)
    frontend, samples = SpeechEncoder(str(whisper[0]), [1]), take(13.01, 0)
    blocks = PhonationModel(frontend, LiteNet(frontend.size), None).feature_blocks(Audio(samples, 16000))
    np.testing.assert_allclose(np.concatenate(list(blocks)), frontend(torch.from_numpy(samples)), atol=1e-4)
    assert frontend(torch.zeros(1)).shape == (1, 129) and frontend.silent(frontend(torch.zeros(999))).all()


@pytest.mark.parametrize("published", ["wav2vec2"], indirect=True)
@pytest.mark.parametrize("kind", ["wav2vec2", "whisper"])
def test_the_model_folder_needs_neither_the_encoder_nor_a_network(tiny, published, whisper, kind, monkeypatch):
    source = Path(shutil.copytree((whisper if kind == "whisper" else published)[0], "private/encoder")).resolve()
    folder, _ = train("pnet_ssl", tiny | {"speech_encoder": str(source), "layers": [1], "number_of_epochs": 1})
    samples = torch.from_numpy(take(1, 0))
    expected = SpeechEncoder(str(source), [1])(samples)
    shutil.rmtree(source)
    monkeypatch.setattr("socket.socket.connect", None)
    assert "private" not in (folder / "model/config.json").read_text()
    assert torch.equal(Detector.load(folder).model.frontend(samples), expected)


def test_a_front_end_that_breaks_its_contract_is_told_how():
    class Short(Frontend):
        def forward(self, waveform):
            return waveform.unfold(0, 400, 160)[:, :5]

    model = PhonationModel(Short(16000, 160, 5), LiteNet(5), None)
    with pytest.raises(InputError, match=r"Short gave \(98, 5\) .* need \(100, 5\)"):
        next(model.feature_blocks(Audio(take(1, 0), 16000)))
