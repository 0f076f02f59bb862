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
from singlab.training.loading import Batches, HeldRows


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
    features: Tensor  # (batch, frames, size); on the device already, if that holds them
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


class PaddedBatches(Batches):
    """Items are places in `examples`. A batch is padded to a multiple of `stride` frames."""

    def __init__(self, examples: Sequence[Example], size: int, stride: int) -> None:
        self.examples, self.size, self.stride = examples, size, stride
        self.held_bytes = 4 * size * sum(example.frames for example in examples)
        self.held: HeldRows | None = None

    def hold(self, device: torch.device) -> None:
        lengths = [example.frames for example in self.examples]
        self.held = HeldRows((example.features() for example in self.examples), lengths, self.size, device)
        self.held_targets = [example.targets().astype(np.int8) for example in self.examples]

    def __getitems__(self, items: Sequence[int]) -> Batch:
        examples = [self.examples[item] for item in items]
        lengths = [example.frames for example in examples]
        frames = max(lengths) + -max(lengths) % self.stride
        targets = np.full((len(items), frames), IGNORE_INDEX)
        for row, item, example in zip(targets, items, examples, strict=True):
            row[: example.frames] = example.targets() if self.held is None else self.held_targets[item]
        if self.held is None:
            features = torch.zeros(len(items), frames, self.size)
            for row, example in zip(features.numpy(), examples, strict=True):
                row[: example.frames] = example.features()
        else:
            features = self.held.take(items, np.arange(frames))
        utterances = [example.utterance for example in examples]
        return Batch(utterances, features, torch.tensor(lengths), torch.from_numpy(targets))
