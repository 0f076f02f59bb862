"""Joins single-mode clips into utterances whose boundaries are known."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from pmsing.data.corpus import Utterance, labels_digest
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache, Recording
from singlab.io.files import read_json, write_json
from singlab.segments import Segment, runs

VERSION = 2  # part of the cache key: raise it with any change to the result
SILENCE_DB = 25  # below a clip's loudest part
MIN_EVENT, MAX_EVENT = 0.25, 2.0  # seconds
FADE = 0.02
# Each clip is used about this often, at another crop, level and place; large sets need no reuse.
TRAIN_REUSE, OTHER_REUSE, ENOUGH_SECONDS = 12, 4, 600


def sung_stretches(recording: Recording) -> list[tuple[float, float]]:
    """Where a clip sounds, in seconds. Only this is spliced, so that silence is never labelled with a mode."""
    samples, hop = Audio(recording.path).read(), recording.sample_rate // 100
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    power = ndimage.uniform_filter1d(frames.var(axis=1), 3) if len(frames) else np.zeros(1)
    loud = power > max(np.percentile(power, 95) * 10 ** (-SILENCE_DB / 10), 1e-10)
    seconds = hop / recording.sample_rate
    found = [(a * seconds, b * seconds) for a, b, on in runs(loud) if on and (b - a) * seconds >= MIN_EVENT]
    if not found:
        raise InputError(f"{recording.path}: holds no sound that lasts {MIN_EVENT} s")
    return found


def splice(clips: Sequence[Utterance], cache: Cache, split_seed: int) -> list[Utterance]:
    """Utterances from the clips of one singer and one split."""
    singer, split, key = clips[0].singer, clips[0].split, labels_digest(clips)

    def make(folder: Path) -> None:
        rng = np.random.default_rng([split_seed, int(key, 16)])
        write_json(folder / "segments.json", _write_utterances(clips, folder, rng))

    folder = cache.generated("spliced", [VERSION, key, split_seed], make)
    utterances = []
    for name, rows in read_json(folder / "segments.json").items():
        recording = cache.recording(folder / f"{name}.wav")
        segments, songs = tuple(Segment(*row[:3]) for row in rows), tuple(row[3] for row in rows)
        name = f"{singer}/{split}_{name}"
        utterances.append(Utterance(name, singer, split, recording, 0, recording.duration, segments, split, songs))
    return utterances


def _write_utterances(clips: Sequence[Utterance], folder: Path, rng: np.random.Generator) -> dict[str, list]:
    rate = min(clip.recording.sample_rate for clip in clips)
    load = lru_cache(maxsize=256)(lambda path: Audio(path).read(rate))
    sources = [(clip, stretch) for clip in clips for stretch in clip.segments]
    seconds = sum(stretch.duration for _, stretch in sources)
    reuse = TRAIN_REUSE if clips[0].split == "train" else OTHER_REUSE
    draws = [
        (clip, stretch)
        for clip, stretch in sources
        for _ in range(round(max(1, stretch.duration) * np.clip(ENOUGH_SECONDS // seconds, 1, reuse)))
    ]
    order = rng.permutation(len(draws)).tolist()
    result: dict[str, list] = {}
    while order:
        pieces, songs = [], []
        for _ in range(min(int(rng.integers(2, 9)), len(order))):
            clip, stretch = draws[order.pop()]
            songs.append(clip.song)
            length = rng.uniform(max(MIN_EVENT, min(stretch.duration, 1) / 2), min(stretch.duration, MAX_EVENT))
            start = stretch.onset + rng.uniform(0, 1) * (stretch.duration - length)
            pieces.append((load(clip.recording.path)[int(start * rate) :][: int(length * rate)], stretch.label))
        samples, segments = _join(pieces, rate, rng)
        name = f"{len(result) + 1:04}"
        write_wav(folder / f"{name}.wav", samples, rate)
        result[name] = [[*segment, song] for segment, song in zip(segments, songs, strict=True)]
    return result


def _join(
    pieces: Sequence[tuple[np.ndarray, str]], rate: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[list]]:
    """Pieces follow a rest or, if the mode changes, may cross-fade. Their levels owe nothing to the mode."""
    fade = np.sin(np.linspace(0, np.pi / 2, int(FADE * rate), dtype=np.float32))
    samples = np.zeros(sum(len(piece) for piece, _ in pieces) + rate * (len(pieces) + 1), np.float32)
    level_db, end = rng.uniform(-36, -20), 0
    segments: list[list] = []
    for piece, label in pieces:
        legato = segments and label != segments[-1][2] and rng.random() < 0.5
        start = end - len(fade) if legato else end + int(rng.uniform(0.1, 0.5) * rate)
        end = start + len(piece)
        scaled = (piece - piece.mean()) * (10 ** ((level_db + rng.uniform(-4, 4)) / 20) / piece.std())
        scaled[: len(fade)] *= fade
        scaled[-len(fade) :] *= fade[::-1]
        samples[start:end] += scaled
        segments.append([round((start + len(fade) / 2) / rate, 4), round((end - len(fade) / 2) / rate, 4), label])
    samples = samples[: end + int(rng.uniform(0.1, 0.5) * rate)]
    # Rests are room noise, not digital silence: white to dark, and 30 to 55 dB below the voice.
    hz = np.fft.rfftfreq(len(samples), 1 / rate)
    spectrum = np.fft.rfft(rng.standard_normal(len(samples))) * (hz + 50) ** -rng.uniform(0, 1)
    noise = np.fft.irfft(spectrum, len(samples))
    samples += noise * (10 ** ((level_db - rng.uniform(30, 55)) / 20) / noise.std())
    return samples / max(1.0, np.abs(samples).max() / 0.99), segments
