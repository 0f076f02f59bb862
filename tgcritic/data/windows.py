"""Batches of windows from songs: drawn at random to train on, and evenly spread to score."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

from singlab.analysis.voicing import FRAME_SECONDS
from singlab.training.loading import Batches, HeldRows
from tgcritic.data.features import Example
from tgcritic.models import QualityModel

Item = tuple[int, float]  # an example, and a place from 0 to 1 among its windows that hold singing


class Batch(NamedTuple):
    inputs: Tensor  # CQT windows (batch, frames, bins), or their embeddings (batch, size)
    song_vector: Tensor
    labels: Tensor
    songs: list[int]  # each row's example


def _at(windows: np.ndarray, place: float) -> np.ndarray:
    return windows[int(place * len(windows))]


def _batch(examples: Sequence[Example], items: Sequence[Item], inputs: Tensor) -> Batch:
    songs = [song for song, _ in items]
    vectors = torch.from_numpy(np.stack([examples[song].song_vector for song in songs]))
    return Batch(inputs, vectors, torch.tensor([examples[song].label for song in songs]), songs)


class Windows(Batches):
    """CQT windows of so many `frames`, whose starts are up to `hop` frames apart."""

    def __init__(self, examples: Sequence[Example], model: QualityModel, frames: int, hop: int) -> None:
        self.examples, self.frames, self.hop = examples, frames, hop
        self.crop, self.decoder, self.bins = model.frontend.crop, model.decoder, model.frontend.bins
        self.held_bytes = 4 * self.bins * sum(e.song.recording.duration for e in examples) / FRAME_SECONDS
        self.held: HeldRows | None = None

    def starts(self, example: Example) -> np.ndarray:
        return self.decoder.starts(example.voicing, self.frames, self.hop)

    def spread(self, most: int | None = None) -> list[list[Item]]:
        """Each song's windows. To stay within `most` in all, the longest songs give only some, but at least one."""
        counts = np.array([len(self.starts(example)) for example in self.examples])
        if most is not None:
            fitting = (cap for cap in range(counts.max(), 0, -1) if np.minimum(counts, cap).sum() <= most)
            counts = np.minimum(counts, next(fitting, 1))
        return [
            [(song, (window + 0.5) / count) for window in range(count)] for song, count in enumerate(counts.tolist())
        ]

    def hold(self, device: torch.device) -> None:
        whole = (self.crop(e.features().cqt, e.level_db, 0, e.frames) for e in self.examples)
        self.held = HeldRows(whole, [example.frames for example in self.examples], self.bins, device)
        self.held_starts = [self.starts(example) for example in self.examples]

    def __getitems__(self, items: Sequence[Item]) -> Batch:
        if self.held is None:
            chosen = [(self.examples[song], place) for song, place in items]
            crops = [self.crop(e.features().cqt, e.level_db, _at(self.starts(e), at), self.frames) for e, at in chosen]
            return _batch(self.examples, items, torch.from_numpy(np.stack(crops)))
        songs, starts = [song for song, _ in items], np.array([_at(self.held_starts[song], at) for song, at in items])
        rows = (starts[:, None] + np.arange(self.frames)) % self.held.lengths[songs, None]  # a short song repeats
        return _batch(self.examples, items, self.held.take(songs, rows))


class Embeddings(Batches):
    """What a frozen branch gave for each song's windows, in place of those. They are small, and stay in memory."""

    on_disk = False

    def __init__(self, examples: Sequence[Example], embeddings: Sequence[np.ndarray]) -> None:
        self.examples, self.embeddings = examples, embeddings

    def __getitems__(self, items: Sequence[Item]) -> Batch:
        rows = np.stack([_at(self.embeddings[song], place) for song, place in items])
        return _batch(self.examples, items, torch.from_numpy(rows))


def in_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


class RandomWindows(Sampler[list[Item]]):
    """An epoch of `batches` batches. Songs come in shuffled rounds, so a long one counts no more than a short."""

    def __init__(self, songs: int, batches: int, batch_size: int, seed: int) -> None:
        self.songs, self.batches, self.batch_size, self.seed, self.epoch = songs, batches, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[list[Item]]:
        rng, count = np.random.default_rng([self.seed, self.epoch]), self.batches * self.batch_size
        order = np.concatenate([rng.permutation(self.songs) for _ in range(-(-count // self.songs))])[:count]
        items = list(zip(order.tolist(), rng.random(count).tolist(), strict=True))
        return (items[first : first + self.batch_size] for first in range(0, count, self.batch_size))
