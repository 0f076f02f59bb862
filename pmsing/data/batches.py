"""Cached features with their frame labels, in padded batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pmsing.data.corpus import Utterance
from pmsing.models import PhonationModel
from singlab.code import code_digest
from singlab.io.cache import Cache, Recording, mapped
from singlab.parallel import parallel_map
from singlab.registry import describe
from singlab.segments import IGNORE_INDEX, crop, to_frames


@dataclass(frozen=True)
class Example:
    """An utterance and where its features lie. They stay on disk until a batch needs them."""

    utterance: Utterance
    path: Path
    first: int
    frames: int
    hop: float
    classes: tuple[str, ...]

    def features(self) -> np.ndarray:
        return mapped(self.path)[self.first : self.first + self.frames]

    def targets(self) -> np.ndarray:
        late = self.first * self.hop - self.utterance.start  # not 0 only if the hop does not divide 10 ms
        return to_frames(crop(self.utterance.segments, late, np.inf), self.classes, self.frames, self.hop)


class Batch(NamedTuple):
    utterances: list[Utterance]
    features: Tensor  # (batch, frames, size)
    lengths: Tensor  # frames, as integers; stays on the CPU
    targets: Tensor  # (batch, frames), IGNORE_INDEX where padded or ignored


def cached_examples(utterances: Sequence[Utterance], model: PhonationModel, cache: Cache) -> list[Example]:
    """Computes the features that the cache lacks, a whole recording at a time."""
    settings, hop = [describe(model.frontend), code_digest([model.frontend, type(model)])], model.frontend.hop

    def locate(recording: Recording) -> tuple[Path, int]:
        path = cache.features(recording, settings, model.feature_blocks)
        return path, len(mapped(path))

    recordings = list(dict.fromkeys(utterance.recording for utterance in utterances))
    located = dict(zip(recordings, parallel_map(locate, recordings, "features"), strict=True))
    examples = []
    for utterance in utterances:
        path, total = located[utterance.recording]
        first = min(round(utterance.start / hop), total - 1)
        frames = min(max(int(np.ceil(utterance.duration / hop - 1e-6)), 1), total - first)
        examples.append(Example(utterance, path, first, frames, hop, model.labels))
    return examples


@dataclass(frozen=True)
class Collate:
    stride: int

    def __call__(self, examples: Sequence[Example]) -> Batch:
        lengths = [example.frames for example in examples]
        shape = len(examples), max(lengths) + -max(lengths) % self.stride
        rows = [example.features() for example in examples]
        features, targets = np.zeros((*shape, rows[0].shape[1]), np.float32), np.full(shape, IGNORE_INDEX)
        for i, example in enumerate(examples):
            features[i, : example.frames], targets[i, : example.frames] = rows[i], example.targets()
        utterances = [example.utterance for example in examples]
        return Batch(utterances, torch.from_numpy(features), torch.tensor(lengths), torch.from_numpy(targets))
