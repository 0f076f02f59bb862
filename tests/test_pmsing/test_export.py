import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import ROOT, pmsing, run_docstring, sung
from onnx import TensorProto, helper, parser

from pmsing import Detector
from pmsing.export import decode
from pmsing.export.graph import onnx_graph
from pmsing.export.loop import in_chunks
from pmsing.models import FrameDecoder, LiteNet, LogMel, PhonationModel, PNet
from singlab.errors import InputError
from singlab.io.audio import write_wav
from singlab.io.chunks import overlapping

PHRASE = np.concatenate([sung([57, 60], breath_db=-14), np.zeros(9000, np.float32), sung([64, 62, 59])])


def assert_same(session, detector, samples, tolerance=5e-3):
    (probabilities,) = session.run(None, {"waveform": samples})
    expected = detector(samples, 16000, force=True)
    np.testing.assert_allclose(probabilities, expected.probabilities, atol=tolerance)
    found = decode(probabilities, session.get_modelmeta().custom_metadata_map, len(samples))
    assert [(s.onset, s.offset, s.label) for s in found] == [(s.onset, s.offset, s.label) for s in expected]


def test_the_loop_cuts_the_chunks_that_overlapping_does():
    inner = parser.parse_graph("centre (float[n] x) => (float[n] y) { mean = ReduceMean (x)  y = Sub (x, mean) }")
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [name])] for name in "ab")
    graph = helper.make_graph(in_chunks(inner, "a", "b", size=8, context=3), "test", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for length in range(1, 40):
        x = np.random.default_rng(length).random(length, np.float32)
        expected = [(chunk.data - chunk.data.mean())[chunk.start : chunk.end] for chunk in overlapping([x], 8, 3)]
        np.testing.assert_allclose(session.run(None, {"a": x})[0], np.concatenate(expected), atol=1e-6)


def test_the_bundled_model_through_the_command_and_the_docs():
    assert pmsing("export", "--out", "model.onnx").stdout == "model.onnx\n"
    assert "exists already" in pmsing("export", "--out", "model.onnx").stderr
    onnx.checker.check_model("model.onnx")
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()
    session, detector = onnxruntime.InferenceSession("model.onnx"), Detector.load()
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == ["rest", "breathy", "neutral", "pressed"]
    assert metadata["sample_rate"] == "16000" and "VocalSet" in metadata["trained_on"]
    for samples in (PHRASE[:1], PHRASE[:16_001], PHRASE, np.resize(PHRASE, 95 * 16000)):  # the last has several chunks
        assert_same(session, detector, samples)

    write_wav(Path("song.wav"), PHRASE, 16000)
    blocks = (ROOT / "docs/deploying.md").read_text().split("```python\n")[1:]
    script = "".join(block.partition("```")[0] for block in blocks) + "import sys; assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "breathy" in done.stdout, done.stderr
    run_docstring(decode)


@pytest.mark.parametrize("layout", [{}, {"rnn": "gru", "rnn_placement": "shared", "upsampling": "linear"}], ids=str)
def test_p_net_with_its_rnns(layout):
    torch.manual_seed(0)
    frontend = LogMel(16000, 512, 16, f_max=8000, relative_level=True)
    frontend.fit([frontend(torch.from_numpy(PHRASE))])
    network = PNet(frontend.size, depth=2, encoder_widths=[8], decoder_width=8, rnn_size=8, **layout)
    detector = Detector(PhonationModel(frontend, network, FrameDecoder()), "cpu")
    session = onnxruntime.InferenceSession(onnx_graph(detector.model).SerializeToString())
    for samples in (PHRASE[:100], PHRASE, np.resize(PHRASE, 45 * 16000)):
        assert_same(session, detector, samples, 1e-4)


def test_a_graph_that_differs_from_its_model_is_refused():
    class Fickle(LogMel):
        def forward(self, waveform):
            return super().forward(waveform) + (0 if torch.compiler.is_exporting() else 30)

    frontend = Fickle(16000, 512, 8, f_max=8000, deltas=False)
    with pytest.raises(InputError, match="own probabilities"):
        onnx_graph(PhonationModel(frontend, LiteNet(8, 4, 4, [1]), FrameDecoder()).eval())
