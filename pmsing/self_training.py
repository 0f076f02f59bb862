"""Adapting any phonation model to a singer from audio alone: shift the features, then learn from model-made labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat
from torch.nn import functional as F

from pmsing.data.batches import Example
from pmsing.losses import TINY
from pmsing.models import PhonationModel
from pmsing.normalisation import even_sample, find_offset, hear, mean_offset, take_offset
from pmsing.relabelling import relabelled
from singlab.limits import Count, Size
from singlab.precision import without_tf32
from singlab.training.brain import STATEFUL
from singlab.validation import checked

MOST_SECONDS = 1800  # of more audio than this, an even sample is used
LEAST_SUNG_SECONDS = 10  # the mean of less tells more of its vowels and pitches than of the voice
WARM_UP_STEPS = 10
LABEL_SMOOTHING = 0.1  # the labels are a model's
KEPT = 0.4  # of the weights as they were, which steadies the result


@dataclass(frozen=True)
class Outcome:
    seconds: dict[str, float]  # of each mode, as the model first heard them
    shifted: bool  # whether the features' normalisation has changed
    trained: bool  # and whether the network has

    @property
    def adapted(self) -> bool:
        return self.shifted or self.trained


@checked
class SelfTraining:
    """The method of `pmsing adapt`, which needs neither labels nor the corpus that the model was trained on.

    Parameters
    ----------
    shift
        Gives the singer a normalisation of their own. That mends a microphone, even if only one mode is sung.
    rounds
        Of labelling the singing and learning from it, for which every mode must occur.
    steps, batch_size, crop_seconds, lr
        Of a round's learning, which is on random crops.
    dropout
        The share of the features that are hidden from the network as it learns.
    even_shares
        Takes it that all modes are sung equally often, which makes the shift plain mean subtraction.
    """

    def __init__(
        self,
        shift: bool = True,
        rounds: NonNegativeInt = 1,
        steps: Count = 150,
        batch_size: Size = 16,
        crop_seconds: Annotated[float, Field(gt=0, le=9)] = 2.56,
        lr: PositiveFloat = 1e-3,
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2,
        even_shares: bool = False,
    ) -> None:
        self.shift, self.rounds, self.steps, self.batch_size = shift, rounds, steps, batch_size
        self.crop_seconds, self.lr, self.dropout, self.even_shares = crop_seconds, lr, dropout, even_shares

    def __call__(self, model: PhonationModel, examples: Sequence[Example], seed: int = 0) -> Outcome:
        """Changes `model`."""
        device, examples = model.frontend.mean.device, even_sample(examples, MOST_SECONDS)
        with without_tf32(device):
            seconds = hear(model, examples).frames * model.frontend.hop
            shifted = trained = False
            if self.shift and seconds.sum() >= LEAST_SUNG_SECONDS:
                offset = (mean_offset if self.even_shares else find_offset)(model, examples)
                take_offset(model, offset)
                shifted = bool(offset.any())
            generator = torch.Generator().manual_seed(seed)
            for _ in range(self.rounds):
                if labelled := relabelled(model, examples):
                    self._learn(model, labelled, generator)
                    trained = True
        model.eval()
        return Outcome(dict(zip(model.modes, seconds.round(1).tolist(), strict=True)), shifted, trained)

    def _learn(self, model: PhonationModel, examples: Sequence[Example], generator: torch.Generator) -> None:
        """A rare mode counts for more, so that a singer's habits do not pass for their voice."""
        mean, labels = model.frontend.mean, torch.from_numpy(np.concatenate([e.targets() for e in examples]))
        features = torch.from_numpy(np.concatenate([example.features() for example in examples]))
        weights = (labels.bincount(minlength=len(model.labels)) + len(labels) / 50).rsqrt().to(mean.device)
        frames = min(max(round(self.crop_seconds / model.frontend.hop), model.stride), len(labels))
        for layer in model.train().modules():
            if isinstance(layer, STATEFUL):
                layer.eval()
        optimizer = torch.optim.Adam(parameters := list(model.network.parameters()))
        earlier = [parameter.detach().clone() for parameter in parameters]
        for step in range(self.steps):
            optimizer.param_groups[0]["lr"] = self.lr * min((step + 1) / WARM_UP_STEPS, 1 - step / self.steps)
            starts = torch.randint(len(labels) - frames + 1, (self.batch_size, 1), generator=generator)
            crops = starts + torch.arange(frames)
            hidden = torch.rand(*crops.shape, len(mean), generator=generator) < self.dropout
            inputs = torch.where(hidden.to(mean.device), mean, features[crops].to(mean.device))
            scores = model(inputs, torch.full([len(crops)], frames)).clamp(min=TINY).log().transpose(1, 2)
            loss = F.cross_entropy(scores, labels[crops].to(mean.device), weights, label_smoothing=LABEL_SMOOTHING)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        for parameter, old in zip(parameters, earlier, strict=True):
            parameter.detach().lerp_(old, KEPT)
