"""The ONNX graph of a phonation model, traced from its own front end and network."""

import json
import logging
import warnings
from importlib import metadata
from typing import Any

import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper
from onnxscript import optimizer
from torch import Tensor, nn

from pmsing.detector import Detector, chunk_frames
from pmsing.export.fourier import FourierAsProducts
from pmsing.export.loop import in_chunks
from pmsing.export.recurrent import with_onnx_rnns
from pmsing.models import PhonationModel
from pmsing.models.model import FEATURE_CHUNK
from singlab.errors import InputError
from singlab.registry import describe

OPSET = 20
TOLERANCE = 1e-3  # of the mean difference from the model's own probabilities


class _Frontend(nn.Module):
    def __init__(self, frontend: nn.Module) -> None:
        super().__init__()
        self.frontend = frontend

    def forward(self, waveform: Tensor) -> Tensor:
        with FourierAsProducts():
            return self.frontend(waveform)


class _Network(nn.Module):
    """One recording's (frames, size) features → its (frames, classes) probabilities."""

    def __init__(self, model: PhonationModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor) -> Tensor:
        return self.model(features[None], torch.full((1,), features.shape[0], dtype=torch.long))[0]


def _traced(module: nn.Module, example: Tensor, name: str) -> onnx.ModelProto:
    """For any length of the first dimension."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        try:
            # The exporter's own optimiser takes the tiny constants that keep silence from giving NaN for zeros.
            options: dict[str, Any] = {"opset_version": OPSET, "optimize": False, "verbose": False}
            shapes = ({0: torch.export.Dim.DYNAMIC},)
            program = torch.onnx.export(module.eval(), (example,), dynamic_shapes=shapes, **options)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise InputError(f"torch cannot export its {name} for every length ({cause})") from None
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model, input_size_limit=256, output_size_limit=256)  # or the file would grow
    optimizer.remove_unused_nodes(program.model)
    for node in (traced := program.model_proto).graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of whoever exports
    return traced


def _sample(rate: int, seconds: float) -> Tensor:
    """A note with vibrato and breath, between rests. Its fourth second is digital silence."""
    time = torch.arange(round(seconds * rate)) / rate
    phase = 2 * torch.pi * 220 * time + 0.8 * torch.sin(2 * torch.pi * 5.5 * time)
    voice = torch.stack([torch.sin(k * phase) / k for k in range(1, 20)]).sum(dim=0) * (time % 1 < 0.7)
    noise = torch.randn(len(time), generator=torch.Generator().manual_seed(0))
    return (0.1 * voice + 1e-3 * noise) * (time // 1 != 3)


def _verify(graph: onnx.ModelProto, model: PhonationModel) -> None:
    """The exporter can get a user's own front end or network wrong, and give no sign of it."""
    onnxruntime.set_default_logger_severity(4)  # what it would print, it also raises
    rate, content = model.frontend.sample_rate, graph.SerializeToString()
    for samples in (_sample(rate, seconds).numpy() for seconds in (0.93, 7.31)):
        expected = Detector(model, "cpu")(samples, rate, force=True).probabilities
        try:
            (found,) = onnxruntime.InferenceSession(content).run(None, {"waveform": samples})
        except Exception as error:  # the runtime has no common class for its errors
            raise InputError(f"its graph does not run at every length ({str(error).strip()[-200:]})") from None
        if found.shape != expected.shape or not abs(found - expected).mean() < TOLERANCE:
            raise InputError("its graph does not give the model's own probabilities")


def onnx_graph(model: PhonationModel) -> onnx.ModelProto:
    """From `waveform` to `probabilities`. It works through a recording in the same chunks as a `Detector`."""
    frontend, hop = model.cpu().frontend, model.frontend.hop_samples
    example = _sample(frontend.sample_rate, (2 * max(model.stride, 8) + 1.5) * frontend.hop)
    front = _traced(_Frontend(frontend), example, "front end")
    network = _traced(with_onnx_rnns(_Network(model)), frontend(example), "network")
    nodes = in_chunks(front.graph, "waveform", "features", FEATURE_CHUNK * hop, frontend.context * hop, hop)
    nodes += in_chunks(network.graph, "features", "probabilities", *chunk_frames(model))
    waveform = helper.make_tensor_value_info("waveform", TensorProto.FLOAT, ["samples"])
    probabilities = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["frames", len(model.labels)])
    graph = helper.make_model(
        helper.make_graph(nodes, "phonation", [waveform], [probabilities]),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=front.ir_version,
        producer_name="singlab",
        producer_version=metadata.version("singlab"),
    )
    facts = {
        "labels": json.dumps(model.labels),
        "sample_rate": str(frontend.sample_rate),
        "hop_seconds": str(frontend.hop),
        "decoder": json.dumps(describe(model.decoder)),
        "trained_on": ", then ".join(model.corpora),
    }
    helper.set_model_props(graph, facts)
    _verify(graph, model)
    return graph
