"""Synthetic singers drawn at random over a wide range, each with a room and a recorder."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import signal

from pmsing.data.corpus import Utterance
from pmsing.data.synthetic.corpus import Take
from pmsing.data.synthetic.phrases import Singer, phrase
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache
from singlab.io.corpora import SYNTHETIC_MARKER
from singlab.io.files import read_json, write_json
from singlab.parallel import parallel_map
from singlab.segments import Segment
from singlab.voice import SAMPLE_RATE, Room, Voice, sing
from singlab.voice.curves import wander

logger = logging.getLogger(__name__)

VERSION = 3  # part of the cache key: raise it with any change to the sound
RATE = 16_000


def draw_singer(rng: np.random.Generator) -> Singer:
    pitch = rng.uniform(46, 76)
    return Singer(
        events=5,
        event_seconds=rng.uniform(0.35, 1.2),
        pitch=pitch,
        rd=tuple(np.array([1.8, 1.0, 0.7]) * np.exp((pitch - 61) / 50 + rng.normal(0, 0.18) + rng.normal(0, 0.05, 3))),
        hnr_db=tuple(np.array([rng.uniform(20, 40), 36, 36]) + rng.normal(0, 3) + rng.normal(0, 2, 3)),
        vibrato=(rng.uniform(4.5, 7), rng.uniform(0, 0.9) * (rng.random() < 0.6)),
        level_db=-26,
        voice=Voice(float(np.clip(1.02 - (pitch - 48) / 130 + rng.normal(0, 0.04), 0.76, 1.1)), rng.uniform(0, 10)),
        room=Room(rng.uniform(0.1, 0.6), rng.uniform(8, 45), tuple(rng.normal(0, 2, 6)), rng.uniform(-100, -56)),
    )


def perform_unevenly(singer: Singer, key: float, gain_db: float, rng: np.random.Generator) -> Take:
    """A phrase with a real voice's unevenness, and at times a long rest before it."""
    controls, segments = phrase(singer, key, gain_db, rng)
    frames = len(controls.f0)
    controls.f0 *= 2 ** (rng.uniform(0, 0.3) * wander(frames, rng.uniform(3, 12), rng) / 12)
    controls.level *= 10 ** (rng.uniform(0, 4) * wander(frames, rng.uniform(8, 40), rng) / 20)
    controls.jitter *= rng.lognormal(-0.7, 0.6)
    # Real voices differ from mode to mode in their high harmonics more than the glottal model's pulses do.
    tilts_db = np.array([11, -1, -17]) + rng.normal(0, 2, 3)
    controls.tilt_db = np.interp(np.log(controls.rd), np.log(singer.rd[::-1]), tilts_db)
    controls.formants *= np.exp(rng.normal(0, 0.06, 4))
    lead = round(rng.uniform(1, 4), 2) * (rng.random() < 0.12)
    dry = np.pad(sing(singer.voice, controls, rng), (round(lead * SAMPLE_RATE), 0))
    return dry, [replace(s, onset=round(s.onset + lead, 2), offset=round(s.offset + lead, 2)) for s in segments]


def _recorder(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What phones and cheap gear add: mains hum, rumble, and less bass or treble."""
    time = np.arange(len(samples)) / RATE
    if rng.random() < 0.3:
        mains, level = rng.choice([50, 60]), 10 ** (rng.uniform(-85, -60) / 20)
        samples = samples + sum(level * rng.lognormal() / k * np.sin(2 * np.pi * mains * k * time) for k in range(1, 7))
    if rng.random() < 0.3:
        rumble = signal.sosfilt(
            signal.butter(2, rng.uniform(40, 300), fs=RATE, output="sos"), rng.normal(size=len(time))
        )
        samples = samples + rumble / rumble.std() * 10 ** (rng.uniform(-70, -48) / 20)
    for _ in range(rng.integers(4)):  # and side branches of the vocal tract cut notches
        samples = signal.lfilter(*signal.iirnotch(rng.uniform(4000, 7000), rng.uniform(1, 5), RATE), samples)
    for kind, chance, hz in (("highpass", 0.4, rng.uniform(50, 160)), ("lowpass", 0.15, rng.uniform(3500, 7000))):
        if rng.random() < chance:
            samples = signal.sosfilt(signal.butter(rng.integers(2, 7), hz, kind, fs=RATE, output="sos"), samples)
    return samples / np.abs(samples).max() * 10 ** (rng.uniform(-20, -1) / 20)


def random_voices(cache: Cache, count: int, seed: int) -> list[Utterance]:
    """An utterance by each of `count` singers, of whom one in twenty validates and one in twenty tests."""

    def generate(folder: Path) -> None:
        logger.info("Making %d synthetic voices (once)", count)

        def record(index: int) -> list[tuple[float, float, str]]:
            singer = draw_singer(rng := np.random.default_rng([seed, index]))
            dry, segments = perform_unevenly(singer, singer.pitch, 0, rng)
            samples = Audio(singer.room.record(dry, rng), SAMPLE_RATE).read(RATE)
            write_wav(folder / f"{index}.wav", _recorder(samples, rng), RATE)
            return [(s.onset, s.offset, s.label) for s in segments]

        write_json(folder / "segments.json", parallel_map(record, range(count), "voices"), indent=None)
        write_json(folder / SYNTHETIC_MARKER, {"version": VERSION, "seed": seed})

    folder, utterances = cache.generated("voices", [VERSION, count, seed], generate), []
    for index, rows in enumerate(read_json(folder / "segments.json")):
        recording, split = cache.recording(folder / f"{index}.wav"), {0: "valid", 1: "test"}.get(index % 20, "train")
        segments = tuple(Segment(*row) for row in rows)
        name = f"voice{index}"
        utterances.append(Utterance(name, "voices", name, recording, 0, recording.duration, segments, split))
    return utterances
