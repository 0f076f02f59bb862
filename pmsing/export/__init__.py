"""A phonation model as one ONNX graph, and the segments from that graph's output. The latter needs no torch."""

import json
from collections.abc import Mapping

import numpy as np

import pmsing.decoders  # noqa: F401  (registers their names)
from pmsing.detection import Detection
from singlab import registry

__all__ = ["decode"]


def decode(probabilities: np.ndarray, metadata: Mapping[str, str], samples: int) -> Detection:
    """The segments that `pmsing detect --force` gives, from an exported model's output.

    Parameters
    ----------
    probabilities
        The graph's output, (frames, classes).
    metadata
        The ONNX file's.
    samples
        The length of the waveform that went in.

    Examples
    --------
    >>> import onnxruntime
    >>> from singlab.io.audio import Audio
    >>> session = onnxruntime.InferenceSession("model.onnx")
    >>> samples = Audio("song.wav").read(16000)
    >>> (probabilities,) = session.run(None, {"waveform": samples})
    >>> segments = decode(probabilities, session.get_modelmeta().custom_metadata_map, len(samples))
    """
    labels, hop = tuple(json.loads(metadata["labels"])), float(metadata["hop_seconds"])
    duration = samples / int(metadata["sample_rate"])
    decoder = registry.build(json.loads(metadata["decoder"]), len(labels))
    segments = pmsing.decoders.segments_of(decoder, probabilities, hop, duration, labels)
    return Detection(segments, round(duration, 6), labels[1:], probabilities, hop)
