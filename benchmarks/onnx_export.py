"""An exported model's size and speed, and whether it gives the segments of `pmsing detect` on real recordings.

    python benchmarks/onnx_export.py DATA [--model DIR]

DATA is as for real_voices.py. The recordings are taken one by one, and joined into one of 10 minutes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from real_voices import SOLO, recordings, vocalset

from pmsing import Detector
from pmsing.export import decode
from pmsing.export.graph import onnx_graph
from singlab.io.audio import Audio, write_wav

WITH_ONNX = """
import sys, onnxruntime, soundfile
onnxruntime.InferenceSession(sys.argv[1]).run(None, {"waveform": soundfile.read(sys.argv[2], dtype="float32")[0]})
"""
WITH_TORCH = "from pmsing.cli import main; main()"


def cold_start(*arguments):
    """The best of three processes."""

    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - started

    return min(once() for _ in range(3))


def edges(segments):
    return [(segment.onset, segment.offset, segment.label) for segment in segments]


def compare(data, folder, scratch):
    detector, graph = Detector.load(folder, "cpu"), scratch / "model.onnx"
    graph.write_bytes(onnx_graph(detector.model).SerializeToString())
    yield "Size", f"{graph.stat().st_size / 1e6:.1f} MB"
    session, rate = onnxruntime.InferenceSession(graph), detector.model.frontend.sample_rate
    paths = [path for name in SOLO for path in recordings(data / name)] + vocalset(data)
    takes = [Audio(path).read(rate) for path in paths]
    takes.append(np.concatenate(takes)[: 600 * rate])
    forced = checked = 0
    for samples in takes:
        (probabilities,) = session.run(None, {"waveform": samples})
        found = edges(decode(probabilities, session.get_modelmeta().custom_metadata_map, len(samples)))
        forced += found == edges(detector(samples, rate, force=True))
        checked += found == edges(detector(samples, rate))
    yield "The same segments as detect --force", f"{forced} of {len(takes)}"
    yield "The same segments as detect", f"{checked} of {len(takes)}"
    for seconds in (10, 600):
        write_wav(song := scratch / "song.wav", takes[-1][: seconds * rate], rate)
        detect = ["detect", song, "--force", *(["--model", folder] if folder else [])]
        times = cold_start(WITH_ONNX, graph, song), cold_start(WITH_TORCH, *detect)
        yield f"Cold start on {seconds} s", "{:.2f} s with onnxruntime, {:.2f} s with detect --force".format(*times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, help="the bundled one by default")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for title, value in compare(options.data, options.model, Path(scratch)):
            print(f"{title}: {value}")
