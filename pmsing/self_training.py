"""Adapting any phonation model to a singer from audio alone: shift the features, then learn from its own labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch.nn import functional as F

from pmsing.data.batches import Collate, Example
from pmsing.losses import TINY
from pmsing.models import PhonationModel
from pmsing.scoring import decode_batch
from singlab.errors import InputError
from singlab.limits import Count, Size
from singlab.segments import to_frames
from singlab.training.batching import LengthBuckets
from singlab.training.brain import STATEFUL
from singlab.validation import checked

MODE_MEANS = "mode_means"  # in a model's provenance
MOST_SECONDS = 1800  # of more audio than this, an even sample is used
# Of each mode. In neutral singing alone, a tenth can be misheard as breathy and a tenth as pressed.
LEAST_SECONDS, LEAST_SHARE = 3, 0.15


def least_share(model: PhonationModel) -> float:
    """`LEAST_SHARE` is for three modes."""
    return LEAST_SHARE * 3 / len(model.modes)


def mode_means(labelled: Iterable[tuple[np.ndarray, np.ndarray]], modes: int) -> tuple[np.ndarray, np.ndarray]:
    """From (features, classes) pairs: each mode's mean features, and its number of frames."""
    sums, counts = 0, np.zeros(modes)
    for features, classes in labelled:
        own = (np.arange(1, modes + 1)[:, None] == classes).astype(np.float32)
        sums, counts = sums + (own @ features).astype(float), counts + own.sum(axis=1)
    return sums / np.maximum(counts, 1)[:, None], counts


@torch.no_grad()
def own_labels(model: PhonationModel, examples: Sequence[Example]) -> list[np.ndarray]:
    """Each frame's class after decoding, which gives a whole segment the mode that most of it has."""
    found, collate = {}, Collate(model.stride)
    for chosen in LengthBuckets([example.frames for example in examples], 16):
        batch = collate([examples[i] for i in chosen])
        probabilities = model.eval()(batch.features.to(model.frontend.mean.device), batch.lengths)
        for i, (_, segments) in zip(chosen, decode_batch(model, probabilities, batch), strict=True):
            found[i] = to_frames(segments, model.labels, examples[i].frames, examples[i].hop)
    return [found[i] for i in range(len(examples))]


@dataclass(frozen=True)
class Outcome:
    seconds: dict[str, float]  # of each mode, as the model first heard them
    adapted: bool


@checked
class SelfTraining:
    """Every mode counts alike in both steps, so that a singer's habits do not pass for their voice."""

    def __init__(
        self,
        shift: bool = True,
        rounds: NonNegativeInt = 2,
        steps: Count = 25,
        batch_size: Size = 256,
        crop_seconds: Annotated[float, Field(gt=0, le=9)] = 0.16,
        lr: PositiveFloat = 3e-4,
    ) -> None:
        self.shift, self.rounds, self.steps, self.batch_size = shift, rounds, steps, batch_size
        self.crop_seconds, self.lr = crop_seconds, lr

    def __call__(self, model: PhonationModel, examples: Sequence[Example], seed: int = 0) -> Outcome:
        """Changes `model`, unless the singing lacks a mode: nothing then tells the voice from the way it is used."""
        if not model.provenance.get(MODE_MEANS):
            raise InputError("the model cannot be adapted, as it was not trained on every one of its classes")
        examples = examples[:: int(sum(e.frames * e.hop for e in examples) // MOST_SECONDS) + 1]
        learnt, frontend = np.array(model.provenance[MODE_MEANS]), model.frontend
        heard = zip((example.features() for example in examples), own_labels(model, examples), strict=True)
        means, counts = mode_means(heard, len(model.modes))
        seconds = dict(zip(model.modes, (counts * frontend.hop).round(1).tolist(), strict=True))
        if counts.min() < max(LEAST_SECONDS / frontend.hop, least_share(model) * counts.sum()):
            return Outcome(seconds, adapted=False)
        if self.shift:
            offset = (means - learnt).mean(axis=0)
            own = getattr(frontend, "of_the_voice", slice(None))
            frontend.mean[own] += torch.from_numpy(offset[own]).to(frontend.mean)
            model.provenance = model.provenance | {MODE_MEANS: (learnt + offset).round(4).tolist()}
        optimizer, rng = torch.optim.Adam(model.network.parameters(), self.lr), np.random.default_rng(seed)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            for _ in range(self.rounds):
                self._learn(model, examples, optimizer, rng)
        model.eval()
        return Outcome(seconds, adapted=True)

    def _learn(
        self,
        model: PhonationModel,
        examples: Sequence[Example],
        optimizer: torch.optim.Optimizer,
        rng: np.random.Generator,
    ) -> None:
        """The network sees crops too short to tell a segment's mode from its other notes, as the labels did."""
        device, labels = model.frontend.mean.device, torch.from_numpy(np.concatenate(own_labels(model, examples)))
        features = torch.from_numpy(np.concatenate([example.features() for example in examples]))
        weights = 1 / (labels.bincount(minlength=len(model.labels)) + len(labels) / 50).to(device)
        frames = max(round(self.crop_seconds / model.frontend.hop), model.stride)
        for layer in model.train().modules():
            if isinstance(layer, STATEFUL):
                layer.eval()
        for _ in range(self.steps):
            crops = torch.from_numpy(rng.integers(len(labels) - frames, size=(self.batch_size, 1)) + np.arange(frames))
            probabilities = model(features[crops].to(device), torch.full([len(crops)], frames))
            loss = F.nll_loss(probabilities.clamp(min=TINY).log().transpose(1, 2), labels[crops].to(device), weights)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
