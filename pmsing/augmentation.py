"""Copies of the training utterances at another pitch, through another room and microphone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from pmsing.data.batches import Example
from pmsing.data.corpus import Utterance
from pmsing.models import PhonationModel
from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.cache import Cache, Recording
from singlab.io.files import digest
from singlab.parallel import parallel_map
from singlab.registry import describe
from singlab.voice.augmentation import Augmentation

__all__ = ["Augmentation", "augmented_examples"]


def augmented_examples(
    utterances: Sequence[Utterance], model: PhonationModel, augmentation: Augmentation, cache: Cache
) -> list[list[Example]]:
    """Each utterance's copies, with their labels moved to match. A recording's copies share one file of features."""
    frontend, rate = model.frontend, model.frontend.sample_rate
    settings = [describe(frontend), vars(augmentation), code_digest([frontend, augmentation, augmented_examples])]
    by_recording: dict[Recording, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        by_recording[utterance.recording].append(utterance)

    def copies_of(recording: Recording) -> list[list[Example]]:
        own, rng = by_recording[recording], np.random.default_rng(int(recording.digest, 16))
        speeds = augmentation.speeds(rng, len(own))
        frames = np.ceil(np.array([[u.duration] for u in own]) / speeds / frontend.hop).astype(int)

        def compute(audio: Audio) -> Iterator[np.ndarray]:
            samples = audio.read(rate)
            for (i, copy), count in np.ndenumerate(frames):
                part = samples[round(own[i].start * rate) :][: round(own[i].duration * rate)]
                changed = np.resize(augmentation(part, rate, float(speeds[i, copy]), rng), count * frontend.hop_samples)
                with torch.no_grad():
                    yield frontend(torch.from_numpy(changed).to(frontend.mean.device)).cpu().numpy()

        cuts = digest([recording.digest, [(u.start, u.duration) for u in own]])
        path = cache.features(replace(recording, digest=cuts), settings, compute)
        firsts = frames.cumsum().reshape(frames.shape) - frames
        return [
            [
                Example(_faster(u, speed, first * frontend.hop), path, first, count, frontend.hop, model.labels)
                for speed, first, count in zip(*(part[i].tolist() for part in (speeds, firsts, frames)), strict=True)
            ]
            for i, u in enumerate(own)
        ]

    return [copies for own in parallel_map(copies_of, list(by_recording), "augmenting") for copies in own]


def _faster(utterance: Utterance, speed: float, start: float) -> Utterance:
    segments = tuple(replace(s, onset=s.onset / speed, offset=s.offset / speed) for s in utterance.segments)
    return replace(utterance, start=start, duration=utterance.duration / speed, segments=segments)
