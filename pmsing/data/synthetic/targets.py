"""Synthetic singers to adapt to: the source singer changed in one way, or a singer drawn at random."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pmsing.data.synthetic import corpus, voices
from singlab.io.cache import Cache

logger = logging.getLogger(__name__)

VERSION = 1  # part of the cache key: raise it with any change to the sound
UTTERANCES = 150
SOURCE = corpus.SINGERS["DM"]
MICROPHONE = {"microphone_db": (-8, -4, 0, 5, 7, 2)}  # thin and bright
ROOM = {"reverb_seconds": 0.5, "direct_db": 9, "noise_db": -58}
LAXER = {"rd": tuple(1.3 * rd for rd in SOURCE.rd), "hnr_db": tuple(db - 2 for db in SOURCE.hnr_db)}
HIGHER = {"pitch": SOURCE.pitch + 8}
# What each shift changes of the singer, and of the room.
SHIFTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "microphone": ({}, MICROPHONE),
    "room": ({}, ROOM),
    "voice_source": (LAXER, {}),
    "pitch": (HIGHER, {}),
    "all": (LAXER | HIGHER, MICROPHONE | ROOM),
}


def target_folder(cache: Cache, kind: str, seed: int, shares: Sequence[float] | None, size: float = 1.0) -> Path:
    """A corpus of one singer, named `kind`, which is one of `SHIFTS` or `random`. `shares` are those of the modes."""
    weights = None if shares is None else tuple(share / sum(shares) for share in shares)
    seeds = [seed, len(corpus.SINGERS)]  # the phrases are none of the corpus's own

    def generate(folder: Path) -> None:
        logger.info("Making a synthetic target singer (once)")
        if kind == "random":
            singer = replace(voices.draw_singer(np.random.default_rng([*seeds, 0, 1])), shares=weights)
            corpus.write_singer(folder, kind, singer, UTTERANCES * size, seeds, voices.perform_unevenly)
        else:
            of_singer, of_room = SHIFTS[kind]
            singer = replace(SOURCE, **of_singer, room=replace(SOURCE.room, **of_room), shares=weights)
            corpus.write_singer(folder, kind, singer, UTTERANCES * size, seeds, corpus.perform)

    return cache.generated("targets", [VERSION, corpus.VERSION, voices.VERSION, kind, seed, weights, size], generate)
