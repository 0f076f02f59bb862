import doctest
import importlib
import inspect
import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np

ROOT = Path(__file__).parents[1]
RATE = 16000
TINY = {
    "synthetic_size": 0.06,
    "number_of_epochs": 2,
    "batch_size": 4,
    "depth": 2,
    "encoder_widths": [8],
    "decoder_width": 8,
    "rnn_size": 8,
    "device": "cpu",
    "precision": "fp32",
}


def make_recipe(yaml, overrides):
    from singlab.training.settings import load_settings

    settings = load_settings(yaml, overrides)
    return settings.recipe(settings)


def train(yaml, overrides, reuse=False, test_only=False):
    """Returns the run folder and its results."""
    recipe = make_recipe(yaml, overrides)
    recipe.check_run(run := replace(recipe.plan(), test_only=test_only))
    with run.claim():
        if not (reuse and run.finished):
            recipe.execute(run)
    return run.folder, json.loads(run.results_file.read_text())


def flags(overrides):
    return [f"--{key}={value}" for key, value in overrides.items()]


def _command(name, *arguments):
    """Runs the command in a process of its own."""
    command = [sys.executable, "-c", f"from {name}.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


pmsing, tgcritic = partial(_command, "pmsing"), partial(_command, "tgcritic")


def weights(folder):
    return (folder / "model" / "model.safetensors").read_bytes()


def tone(seconds, rate=16000, hz=220.0):
    return (0.2 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def encode(path, samples, rate, codec, out_rate=None):
    """Writes (samples,) or (channels, samples) in any format that FFmpeg has."""
    samples = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(samples)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=out_rate or rate, layout=layout, options={"strict": "-2"})
        if codec == "libmp3lame":  # at a higher rate, its last frames can overflow FFmpeg's buffer
            stream.codec_context.bit_rate = 112_000
        elif codec in ("aac", "libopus"):
            stream.codec_context.bit_rate = 128_000 * min(len(samples), 2)
        frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def random_segments(rng, count, grid=0.05):
    """On a coarse grid, so that differences of exactly the tolerance are common."""
    from pmsing.labels import MODES
    from singlab.segments import Segment

    segments, time = [], 0
    for _ in range(count):
        onset = time + int(rng.integers(0, 3))
        time = onset + int(rng.integers(1, 5))
        segments.append(Segment(round(onset * grid, 3), round(time * grid, 3), str(rng.choice(MODES))))
    return segments


def take(seconds, seed, rate=16000):
    """A note with a vibrato of its own, so that no two are copies."""
    rng, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    hz = rng.uniform(150, 400) * (1 + 0.02 * np.sin(2 * np.pi * rng.uniform(4, 7) * time))
    return (0.2 * np.sin(2 * np.pi * np.cumsum(hz) / rate)).astype(np.float32)


def song_corpus(songs, folder="data", utterances=2):
    """A user's labelled songs, so many for each singer, with a second of singing in every two."""
    from singlab.io.audio import write_wav

    for place, (singer, count) in enumerate(songs.items()):
        for song in range(count):
            samples = take(2 * utterances, [place, song]) * (np.arange(32000 * utterances) % 32000 < 16000)
            write_wav(path := Path(folder, singer, f"song{song}.wav"), samples, 16000)
            rows = [f"{2 * i},{2 * i + 1},{'BNP'[(song + i) % 3]}\n" for i in range(utterances)]
            path.with_suffix(".csv").write_text("".join(rows))
    return Path(folder)


def harmonics(hz, count):
    """A sawtooth's first harmonics, at a pitch for each sample."""
    phase = 2 * np.pi * np.cumsum(hz) / RATE
    return sum(0.1 * np.sin(k * phase) / k for k in range(1, count + 1) if k * np.max(hz) < 7800).astype(np.float32)


def sung(melody, seconds=0.5, rest=0.2, vibrato=(5.5, 0), breath_db=-40, seed=0):
    """A voice at 16 kHz, as steady as the steadiest real ones. `vibrato` is in Hz and in semitones either way."""
    from scipy.ndimage import gaussian_filter1d

    rng, step = np.random.default_rng(seed), round((seconds + rest) * 1000)
    time = np.arange(step * len(melody)) / 1000
    drift, swell = (x / x.std() for x in gaussian_filter1d(rng.standard_normal((2, len(time))), 15))
    midi = gaussian_filter1d(np.repeat(melody, step).astype(float), 12) + 0.04 * drift
    midi += vibrato[1] * np.sin(2 * np.pi * vibrato[0] * time)
    level = gaussian_filter1d(1.0 * (np.arange(len(time)) % step < 1000 * seconds), 4) * (1 + 0.03 * swell)
    hz, level = (np.interp(np.arange(16 * len(time)) / RATE, time, x) for x in (440 * 2 ** ((midi - 69) / 12), level))
    voice, (breath, room) = harmonics(hz, 60), rng.standard_normal((2, len(hz)))
    return (level * (voice + voice.std() * 10 ** (breath_db / 20) * breath) + 2e-5 * room).astype(np.float32)


def run_docstring(thing):
    """Its examples, which may name the three packages and NumPy."""
    names = {name: importlib.import_module(name) for name in ("singlab", "pmsing", "tgcritic")}
    names |= vars(inspect.getmodule(thing)) | {"np": np}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, thing.__name__, None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried and not failed, thing
