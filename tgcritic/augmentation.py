"""What must not matter to a critic: the key, the room, the microphone, noise and a codec."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from singlab.analysis.autocorrelation import RATE
from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.cache import Cache
from singlab.io.chunks import overlapping
from singlab.io.files import digest
from singlab.voice.augmentation import Augmentation
from tgcritic.data.corpus import Song
from tgcritic.data.dataset import SongKeys
from tgcritic.data.features import Example, cached_examples
from tgcritic.models import QualityModel

RANGES = {
    "semitones": (-2, 2),
    "eq_db": 4,
    "resonance_db": 2,
    "direct_db": (0, 25),
    "reverb_seconds": (0.2, 0.9),
    "snr_db": (18, 50),
    "band_share": 0.35,
    "codec_share": 0.3,
}
COPIED_SECONDS = 600  # of a longer song


class AugmentationKeys(SongKeys):
    augmented_copies: int = Field(0, ge=0, le=255)
    augmentation: dict[str, Any] = {}  # any of `RANGES` that are to differ

    def make_augmentation(self) -> Augmentation | None:
        ranges: dict[str, Any] = RANGES | self.augmentation | {"copies": self.augmented_copies or 1}
        checked = Augmentation(**ranges)
        return checked if self.augmented_copies else None


def cache_key(augmentation: Augmentation) -> list[Any]:
    return [vars(augmentation), code_digest([augmentation, cache_key])]


def augmented_examples(
    songs: Sequence[Song], model: QualityModel, augmentation: Augmentation, cache: Cache
) -> list[Example]:
    """Each song's copies. Their settings follow from the audio alone, so that all seeds share the cache."""
    rate, key = max(RATE, math.ceil(2 * model.frontend.bandwidth)), cache_key(augmentation)
    copies, speeds = [], {}
    for song in songs:
        recording = song.recording
        for number, speed in enumerate(augmentation.speeds(np.random.default_rng(int(recording.digest, 16))), 1):
            name, seconds = digest([recording.digest, key, rate, number]), min(recording.duration, COPIED_SECONDS)
            copied, speeds[name] = replace(recording, digest=name, duration=seconds / speed), float(speed)
            copies.append(replace(song, id=f"{song.id}, copy {number}", recording=copied))

    def open_copy(copy: Song) -> Audio:
        samples = next(overlapping(Audio(copy.recording.path).blocks(rate), COPIED_SECONDS * rate, 0)).data
        rng = np.random.default_rng(int(copy.recording.digest, 16))
        return Audio(augmentation(samples, rate, speeds[copy.recording.digest], rng), rate)

    return cached_examples(copies, model, cache, open_copy)
