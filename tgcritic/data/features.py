"""Songs' features in the cache. An example holds little more than where they lie."""

import functools
import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from singlab.analysis.voicing import Voicing, periodicity_and_level
from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.cache import Cache, mapped
from singlab.parallel import parallel_map
from singlab.registry import describe
from tgcritic.assessment import CLASSES, TooLittleSinging
from tgcritic.data.corpus import Song
from tgcritic.models import CrossMel, QualityModel
from tgcritic.models.model import Features, require_singing

logger = logging.getLogger(__name__)

VOICING = ["voicing", code_digest([periodicity_and_level])]


def cached_voicing(song: Song, mel: CrossMel, cache: Cache, audio: Callable[[], Audio] | None = None) -> Voicing:
    return mel.voicing(mapped(cache.features(song.recording, VOICING, lambda a: [periodicity_and_level(a)], audio)))


@dataclass(frozen=True)
class Example:
    song: Song
    cqt_path: Path
    frames: int
    singing: np.ndarray  # packed, 8 frames to a byte
    level_db: float
    song_vector: np.ndarray

    @property
    def label(self) -> int:
        return CLASSES.index(str(self.song.label))

    @property
    def voicing(self) -> Voicing:
        return Voicing(np.unpackbits(self.singing, count=self.frames).astype(bool), self.level_db)

    def features(self) -> Features:
        return Features(mapped(self.cqt_path), self.voicing, self.song_vector, self.song.recording.duration)


def _decoded(song: Song) -> Audio:
    return Audio(song.recording.path).held()


def cached_examples(
    songs: Sequence[Song], model: QualityModel, cache: Cache, open_song: Callable[[Song], Audio] = _decoded
) -> list[Example]:
    """Computes in parallel what the cache lacks. Songs with too little singing are left out."""
    frontend, encoder = model.frontend, model.frontend.encoder
    code, arguments = code_digest([frontend]), describe(frontend)["arguments"]
    weights = b"".join(value.cpu().numpy().tobytes() for value in (encoder.state_dict() if encoder else {}).values())
    vector_key = ["song vector", code, VOICING, arguments, hashlib.sha256(weights).hexdigest()]
    cqt_key = ["cqt", code, [arguments[name] for name in ("bins", "bins_per_octave", "f_min")]]

    def prepare(song: Song) -> Example | None:
        audio = functools.cache(lambda: open_song(song))  # decoded once, and only if need be
        voicing = cached_voicing(song, frontend.mel, cache, audio)
        song_vector = mapped(
            cache.features(song.recording, vector_key, lambda a: [frontend.song_vector(a, voicing)], audio)
        )
        try:
            require_singing(song.id, voicing, frontend.mel, song_vector)
        except TooLittleSinging as error:
            logger.warning("Left out %s", error)
            return None
        path = cache.features(song.recording, cqt_key, frontend.cqt_blocks, audio)
        singing = np.packbits(voicing.singing)
        return Example(song, path, len(mapped(path)), singing, voicing.level_db, np.array(song_vector))

    return list(filter(None, parallel_map(prepare, songs, "features")))
