"""The built-in synthetic quality corpus, in the YJ-16K layout."""

import logging
from pathlib import Path

import numpy as np

from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache
from singlab.io.corpora import SYNTHETIC_MARKER
from singlab.io.delimited import format_table
from singlab.io.files import write_json, write_text
from singlab.parallel import parallel_map
from singlab.voice import FRAME_RATE, SAMPLE_RATE, sing
from tgcritic.assessment import CLASSES
from tgcritic.data.folders import EXPERTS, METADATA, RATINGS
from tgcritic.data.synthetic.performances import Performer, draw_room, perform

logger = logging.getLogger(__name__)

VERSION = 1  # part of the cache key: raise it with any change to the result
SINGERS, SONGS_PER_SINGER, SECONDS = 240, 2, (10, 15)
RATE = 22_050
COLUMNS = ("path", "singer", "gender", "intonation_score", "rhythm_score", "plays", "likes", "comments")


def synthetic_folder(cache: Cache, seed: int = 0, size: float = 1.0) -> Path:
    return cache.generated("synthetic_quality", [VERSION, seed, size], lambda folder: generate(folder, seed, size))


def _metadata(singer: Performer, rng: np.random.Generator) -> list[float]:
    """What a karaoke app knows: its own rough scores, and counts that follow a song's fame more than its singing."""
    scores = [np.clip(45 + 45 * ability + rng.normal(0, 14), 0, 100) for ability in (singer.intonation, singer.rhythm)]
    plays = int(rng.lognormal(4.5, 1.2))
    likes = rng.binomial(plays, min(0.03 * np.exp(1.3 * singer.skill + rng.normal(0, 0.6)), 1))
    return [*(round(float(score), 1) for score in scores), plays, int(likes), int(rng.binomial(likes, 0.2))]


def generate(folder: Path, seed: int, size: float) -> None:
    """Every fourth group of six singers (three classes, two genders) is the expert-labelled subset."""
    logger.info("Making the synthetic corpus (once)")

    def record(index: int) -> list[tuple[list, tuple, bool]]:
        rng, name, label = np.random.default_rng([seed, index]), f"singer{index:04}", CLASSES[index % 3]
        singer = Performer.draw(label, ("male", "female")[index % 2], rng)
        rows = []
        for song in range(SONGS_PER_SINGER):
            controls = perform(singer, int(rng.uniform(*SECONDS) * FRAME_RATE), rng)
            samples = Audio(draw_room(rng).record(sing(singer.voice, controls, rng), rng), SAMPLE_RATE).read(RATE)
            path = f"audio/{name}_{song + 1}.wav"
            write_wav(folder / path, samples / max(1.0, np.abs(samples).max() / 0.99), RATE)
            rating = path, label, round(1 + 4 * singer.skill, 2)
            rows.append(([path, name, singer.gender, *_metadata(singer, rng)], rating, index // 6 % 4 == 0))
        return rows

    rows = [row for own in parallel_map(record, range(max(round(SINGERS * size), 18)), "singers") for row in own]
    write_text(folder / METADATA, format_table([COLUMNS, *(facts for facts, _, _ in rows)]))
    for name, by_experts in ((EXPERTS, True), (RATINGS, False)):
        ratings = [rating for _, rating, expert in rows if expert == by_experts]
        write_text(folder / name, format_table([("path", "label", "score"), *ratings]))
    write_json(folder / "audio" / SYNTHETIC_MARKER, {"version": VERSION, "seed": seed, "size": size})
