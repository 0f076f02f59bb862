"""The AP-Net recipe: adapts a trained P-Net to a new singer from that singer's audio alone."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt
from torch import nn
from torch.utils.data import DataLoader

from pmsing.adaptation.base import TargetKeys, TargetRecipe
from pmsing.adaptation.brain import OUTPUT, AdaptationBrain
from pmsing.adaptation.discriminator import SingerDiscriminator
from pmsing.data.corpus import Utterance
from pmsing.models import PhonationModel
from pmsing.scoring import Predictions, count, predict
from singlab.errors import InputError
from singlab.limits import Few, Width
from singlab.training import distributed
from singlab.training.run import Run
from singlab.training.settings import Settings

PLOTTED_UTTERANCES = 30


View = Literal["bottleneck", "encoder", "output"] | NonNegativeInt


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class AdaptationKeys(TargetKeys):
    discriminator_input: Annotated[list[View], BeforeValidator(_listed), Field(min_length=1)]
    discriminator_width: Width
    discriminator_steps: Few
    max_source_drop: float = Field(ge=0)
    adversarial_weight: float = Field(ge=0, allow_inf_nan=False)


class AdaptationRecipe(TargetRecipe):
    Brain = AdaptationBrain
    Keys = AdaptationKeys
    objects = ("decoder", "loss", "opt_class", "lr_annealing", "discriminator_opt_class")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.views = self._views()

    def _views(self) -> list[Any]:
        """What the discriminator sees: the encoder's scales from fine to coarse, then perhaps the output."""
        if not hasattr(self.model.network, "encode"):
            raise InputError(f"{self.keys.pretrained}: AP-Net needs a network with an encoder and a decoder, as P-Net")
        count, asked = len(self.model.network.widths), self.keys.discriminator_input
        named = {"encoder": range(count), "bottleneck": [count - 1], OUTPUT: []}
        scales = sorted({scale for view in asked for scale in named.get(view, [view])})
        if max(scales, default=0) >= count:
            raise InputError(f"discriminator_input: the scales run from 0 to {count - 1}, the bottleneck")
        return scales + [OUTPUT] * (OUTPUT in asked)

    def modules(self) -> dict[str, nn.Module]:
        widths = self.model.network.widths
        sizes = [len(self.model.labels) if view == OUTPUT else widths[view] for view in self.views]
        return {"model": self.model, "discriminator": SingerDiscriminator(sizes, self.keys.discriminator_width)}

    def target_loader(self) -> DataLoader:
        """Batches of the target singer, whose utterances carry no labels."""
        return self.batches(self.sung, self.keys.seed + 1)

    def make_brain(self, run: Run, target_set: DataLoader | None = None) -> AdaptationBrain:
        """Its modules are the pretrained model and a new discriminator. It draws on `target_set` beside each batch."""
        brain = super().make_brain(run)
        brain.views, brain.target_set = self.views, distributed.shared(target_set or self.target_loader())
        if self.keys.number_of_epochs:
            found = predict(self.before.to(brain.device), self.batches(self.dataset.part("valid")))
            brain.source_before = count(found, self.model.modes, "paper", self.keys.tolerance).scores()["f_score"]
        return brain

    def plot(self, run: Run, predictions: Predictions) -> None:
        from pmsing.plots import plot_embeddings

        super().plot(run, predictions)
        singers = {
            f"source: {'+'.join(self.dataset.sources)}": self.dataset.part("test"),
            f"target: {self.target_name}": self.target_test or self.sung,
        }
        panels = {
            moment: {name: self._embeddings(model, utterances) for name, utterances in singers.items()}
            for moment, model in (("before", self.before), ("after", self.model))
        }
        plot_embeddings(run.folder / "embeddings.png", self.title, panels)

    @torch.no_grad()
    def _embeddings(self, model: PhonationModel, utterances: Sequence[Utterance]) -> np.ndarray:
        """The frames of the coarsest scale that the discriminator sees."""
        frames, scale = [], max((view for view in self.views if view != OUTPUT), default=-1)
        for batch in self.batches(utterances[:: max(len(utterances) // PLOTTED_UTTERANCES, 1)]):
            inputs = model.inputs(batch.features.to(model.frontend.mean.device), batch.lengths)
            embeddings, paddings = model.eval().network.encode(*inputs)
            frames.append(paddings[scale].select(embeddings[scale]).cpu().numpy())
        return np.concatenate(frames)
