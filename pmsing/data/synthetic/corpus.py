"""The built-in synthetic corpus: four model voices that stand in for PMSing's four singers.

Comparisons in the docs run on it, so its defaults are fixed and a test pins its statistics.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pmsing.data.pmsing import LISTS
from pmsing.data.synthetic.phrases import Singer, phrase
from singlab.io.audio import write_wav
from singlab.io.cache import Cache
from singlab.io.corpora import SYNTHETIC_MARKER
from singlab.io.files import write_json
from singlab.parallel import parallel_map
from singlab.segments import Segment
from singlab.voice import SAMPLE_RATE, Room, Voice, sing

logger = logging.getLogger(__name__)

Take = tuple[np.ndarray, list[Segment]]

VERSION = 1  # part of the cache key: raise it with any change to the sound
UTTERANCES_PER_SONG = 15
UTTERANCES = {"DM": 240, "MM": 150, "SF": 150, "VF": 150}
SINGERS = {
    # A baritone, close to a flat studio microphone.
    "DM": Singer(
        events=4.4,
        event_seconds=0.86,
        pitch=52,
        rd=(2.0, 1.1, 0.52),
        hnr_db=(14, 23.5, 29),
        vibrato=(5.4, 0.35),
        level_db=-27,
        voice=Voice(tract_length=1.0, ring_db=8),
        room=Room(0.18, 17, (-2, 0, 0, 1, 1, -3), -72),
    ),
    # A tenor with a tighter, brighter voice, in a livelier room.
    "MM": Singer(
        events=5,
        event_seconds=0.71,
        pitch=57,
        rd=(1.7, 0.91, 0.44),
        hnr_db=(15, 23.5, 29),
        vibrato=(6.0, 0.25),
        level_db=-25,
        voice=Voice(tract_length=0.94, ring_db=11),
        room=Room(0.25, 14, (-6, -2, 0, 3, 4, 0), -68),
    ),
    # A soprano with a laxer voice and a wide vibrato.
    "SF": Singer(
        events=5,
        event_seconds=1.02,
        pitch=67,
        rd=(2.3, 1.32, 0.64),
        hnr_db=(13, 22.5, 28),
        vibrato=(5.8, 0.6),
        level_db=-26,
        voice=Voice(tract_length=0.84, ring_db=4),
        room=Room(0.22, 15, (-3, 0, 1, 0, 2, -1), -70),
    ),
    # An alto on a darker microphone.
    "VF": Singer(
        events=5,
        event_seconds=0.71,
        pitch=62,
        rd=(2.2, 1.23, 0.6),
        hnr_db=(15, 24.5, 30),
        vibrato=(5.1, 0.4),
        level_db=-29,
        voice=Voice(tract_length=0.88, ring_db=6),
        room=Room(0.15, 18, (1, 2, 0, -2, -4, -8), -74),
    ),
}


def synthetic_folder(cache: Cache, seed: int = 0, size: float = 1.0, flow: bool = False) -> Path:
    """The corpus in PMSing's utterance layout. A smaller `size` keeps the first of each singer's utterances.

    With `flow` it is another corpus, whose singers have that fourth mode too.
    """
    settings = [VERSION, seed, size, *["flow"] * flow]
    return cache.generated("synthetic", settings, lambda folder: generate(folder, seed, size, flow))


def generate(folder: Path, seed: int, size: float, flow: bool) -> None:
    logger.info("Making the synthetic corpus (once)")
    for place, (name, count) in enumerate(UTTERANCES.items()):
        write_singer(folder, name, SINGERS[name], count * size, [seed, place], partial(perform, flow=flow))


def perform(singer: Singer, key: float, gain_db: float, rng: np.random.Generator, flow: bool = False) -> Take:
    """A phrase before it meets the room."""
    controls, segments = phrase(singer, key, gain_db, rng, flow)
    return sing(singer.voice, controls, rng), segments


def write_singer(
    folder: Path, name: str, singer: Singer, utterances: float, seeds: Sequence[int], perform: Callable[..., Take]
) -> None:
    """One singer's audio and manifest. Each song has a key and a level of its own."""

    def record(index: int) -> tuple[str, dict[str, Any]]:
        song = index // UTTERANCES_PER_SONG
        key, gain_db = np.random.default_rng([*seeds, song + 1]).uniform(-1, 1, 2) * (3, 4)
        rng = np.random.default_rng([*seeds, song + 1, index + 1])
        dry, segments = perform(singer, singer.pitch + round(key), gain_db, rng)
        samples = singer.room.record(dry, rng)
        samples /= max(1.0, np.abs(samples).max() / 0.99)
        stem = f"{name}_song{song + 1:02}_{index % UTTERANCES_PER_SONG + 1:02}"
        write_wav(folder / name / f"{stem}.wav", samples, SAMPLE_RATE)
        rows = [(s.label[0].upper(), round(s.onset * SAMPLE_RATE), round(s.offset * SAMPLE_RATE)) for s in segments]
        lists = dict(zip(LISTS, zip(*rows, strict=True), strict=True))
        return stem, {"wav_path": f"{stem}.wav", "duration": len(samples), **lists}

    manifest = dict(parallel_map(record, range(max(round(utterances), 5)), name))
    write_json(folder / name / f"PMSing_{name}_corrected.json", manifest)
    write_json(folder / name / SYNTHETIC_MARKER, {"version": VERSION, "seed": seeds[0]})
