"""Songs' features in the cache. They stay on disk, so a corpus of any size trains in the same memory."""

import functools
import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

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
    singing: np.ndarray  # packed, 8 frames to a byte
    level_db: float
    song_vector: np.ndarray

    @property
    def label(self) -> int:
        return CLASSES.index(str(self.song.label))

    def features(self) -> Features:
        cqt = mapped(self.cqt_path)
        voicing = Voicing(np.unpackbits(self.singing, count=len(cqt)).astype(bool), self.level_db)
        return Features(cqt, voicing, self.song_vector, self.song.recording.duration)


def cached_examples(songs: Sequence[Song], model: QualityModel, cache: Cache) -> list[Example]:
    """Computes in parallel what the cache lacks. Songs with too little singing are left out."""
    frontend, encoder = model.frontend, model.frontend.encoder
    code, arguments = code_digest([frontend]), describe(frontend)["arguments"]
    weights = b"".join(value.cpu().numpy().tobytes() for value in (encoder.state_dict() if encoder else {}).values())
    vector_key = ["song vector", code, VOICING, arguments, hashlib.sha256(weights).hexdigest()]
    cqt_key = ["cqt", code, [arguments[name] for name in ("bins", "bins_per_octave", "f_min")]]

    def prepare(song: Song) -> Example | None:
        audio = functools.cache(lambda: Audio(song.recording.path).held())  # decoded once, and only if need be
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
        return Example(song, path, np.packbits(voicing.singing), voicing.level_db, np.array(song_vector))

    return list(filter(None, parallel_map(prepare, songs, "features")))


class Batch(NamedTuple):
    inputs: Tensor  # CQT windows (batch, frames, bins), or their embeddings (batch, size)
    song_vector: Tensor
    labels: Tensor
    songs: list[int]  # each row's example


class Windows(torch.utils.data.Dataset):
    """Items are (example, where), where `where` runs from 0 to 1 over the example's windows that hold singing.

    With `embeddings`, which a frozen branch gave for each scoring window, no CQT is read.
    """

    def __init__(
        self, examples: Sequence[Example], model: QualityModel, frames: int, hop: int, embeddings: Sequence[Tensor] = ()
    ) -> None:
        self.examples, self.embeddings, self.frames, self.hop = examples, embeddings, frames, hop
        self.crop, self.decoder = model.frontend.crop, model.decoder

    def starts(self, features: Features) -> np.ndarray:
        return self.decoder.starts(features.voicing, self.frames, self.hop)

    def everywhere(self) -> list[tuple[int, float]]:
        """Each window of each example, once."""
        counts = [len(self.starts(example.features())) for example in self.examples]
        return [(i, (window + 0.5) / count) for i, count in enumerate(counts) for window in range(count)]

    def __getitems__(self, items: Sequence[tuple[int, float]]) -> Batch:
        inputs = []
        for i, where in items:
            if self.embeddings:
                inputs.append(self.embeddings[i][int(where * len(self.embeddings[i]))].numpy())
            else:
                starts = self.starts(features := self.examples[i].features())
                start = starts[int(where * len(starts))]
                inputs.append(self.crop(features.cqt, features.voicing.level_db, start, self.frames))
        chosen = [self.examples[i] for i, _ in items]
        rows = inputs, [example.song_vector for example in chosen], [example.label for example in chosen]
        tensors = [torch.from_numpy(np.stack(column)) for column in rows]  # type: ignore[call-overload]
        return Batch(tensors[0], tensors[1], tensors[2], [i for i, _ in items])


class RandomWindows(Sampler[list[tuple[int, float]]]):
    """An epoch of `batches` batches. Songs come in shuffled rounds, so a long one counts no more than a short."""

    def __init__(self, songs: int, batches: int, batch_size: int, seed: int) -> None:
        self.songs, self.batches, self.batch_size, self.seed, self.epoch = songs, batches, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[list[tuple[int, float]]]:
        rng, count = np.random.default_rng([self.seed, self.epoch]), self.batches * self.batch_size
        order = np.concatenate([rng.permutation(self.songs) for _ in range(-(-count // self.songs))])[:count]
        items = list(zip(order.tolist(), rng.random(count).tolist(), strict=True))
        return (items[first : first + self.batch_size] for first in range(0, count, self.batch_size))
