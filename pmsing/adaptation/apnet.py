"""The AP-Net recipe: adapts a trained P-Net to a new singer from that singer's audio alone."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt
from torch import nn
from torch.utils.data import DataLoader

from pmsing.adaptation.base import TargetKeys, TargetRecipe
from pmsing.adaptation.brain import OUTPUT, AdaptationBrain
from pmsing.adaptation.discriminator import SingerDiscriminator
from pmsing.data.batches import Example
from pmsing.data.corpus import Utterance
from pmsing.models import PhonationModel
from pmsing.normalisation import MODE_MEANS, even_sample, find_offset, moved_means, take_offset
from pmsing.relabelling import as_heard, relabelled
from pmsing.scoring import Predictions, count, predict
from pmsing.self_training import MOST_SECONDS
from singlab.device import pick_device
from singlab.errors import InputError
from singlab.io.files import read_json
from singlab.limits import Few, Width
from singlab.model_folder import CONFIG
from singlab.segments import IGNORE, MAX_SECONDS, Segment
from singlab.training import distributed
from singlab.training.run import Run
from singlab.training.settings import Settings

PLOTTED_UTTERANCES = 30
SOURCE_MODEL = "source_model"  # a folder of the run


View = Literal["bottleneck", "encoder", "output"] | NonNegativeInt


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def class_shares(examples: Iterable[Example], count: int) -> np.ndarray:
    """Of the frames that are not ignored. None is quite 0."""
    every = np.concatenate([example.targets() for example in examples])
    frames = 1 + np.bincount(every[every >= 0], minlength=count)
    return frames / frames.sum()


class AdaptationKeys(TargetKeys):
    discriminator_input: Annotated[list[View], BeforeValidator(_listed), Field(min_length=1)]
    discriminator_width: Width
    discriminator_steps: Few
    max_source_drop: float = Field(ge=0)
    adversarial_weight: float = Field(ge=0, allow_inf_nan=False)
    target_normalisation: bool = False
    match_shares: bool = False
    model_label_weight: float = Field(0, ge=0, allow_inf_nan=False)


class AdaptationRecipe(TargetRecipe):
    Brain = AdaptationBrain
    Keys = AdaptationKeys
    objects = ("decoder", "loss", "opt_class", "lr_annealing", "discriminator_opt_class")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.views = self._views()
        self.source_model, self.class_weights = self.model, np.zeros(0)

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

    def make_features(self) -> None:
        """For AP-Net+ it also listens to the target: for its normalisation, its labels, and its share of each class."""
        super().make_features()
        keys, examples = self.keys, [self.examples[utterance.id] for utterance in self.sung]
        if not (keys.target_normalisation or keys.match_shares or keys.model_label_weight):
            return
        self.model.to(pick_device(keys.device))
        if keys.target_normalisation:
            take_offset(self.model, find_offset(self.model, examples))
        if not (keys.match_shares or keys.model_label_weight):
            return
        # Where no better labels can be found, the model's own keep the adversary from changing its answers.
        labelled = relabelled(self.model, examples) or as_heard(self.model, even_sample(examples, MOST_SECONDS))
        if keys.model_label_weight:
            unknown = (Segment(0, MAX_SECONDS, IGNORE),)
            ignored = [replace(e, utterance=replace(e.utterance, segments=unknown)) for e in examples]
            self.variants |= {example.utterance.id: [example] for example in ignored + labelled}
        if keys.match_shares:
            source = [self.examples[utterance.id] for utterance in self.dataset.part("train")]
            classes = len(self.model.labels)
            self.class_weights = class_shares(labelled, classes) / class_shares(source, classes)

    def modules(self) -> dict[str, nn.Module]:
        """If the target has a normalisation of its own, the Brain's model is the same network under the source's."""
        if self.keys.target_normalisation:
            frontend = copy.deepcopy(self.model.frontend)
            frontend.mean.copy_(self.before.frontend.mean)
            self.source_model = PhonationModel(frontend, self.model.network, self.model.decoder, self.model.modes)
        widths = self.model.network.widths
        sizes = [len(self.model.labels) if view == OUTPUT else widths[view] for view in self.views]
        return {"model": self.source_model, "discriminator": SingerDiscriminator(sizes, self.keys.discriminator_width)}

    def target_loader(self) -> DataLoader:
        """Batches of the target singer, whose utterances carry no labels."""
        return self.batches(self.sung, self.keys.seed + 1)

    def make_brain(self, run: Run, target_set: DataLoader | None = None) -> AdaptationBrain:
        """Its modules are the pretrained model and a new discriminator. It draws on `target_set` beside each batch."""
        brain = super().make_brain(run)
        brain.views, brain.target_set = self.views, distributed.shared(target_set or self.target_loader())
        if self.keys.target_normalisation:
            brain.target_offset = self.model.to(brain.device).frontend.mean - self.source_model.frontend.mean
        if self.keys.match_shares:
            brain.class_weights = torch.from_numpy(self.class_weights).float().to(brain.device)
        if self.keys.number_of_epochs:
            found = predict(self.before.to(brain.device), self.batches(self.dataset.part("valid")))
            brain.source_before = count(found, self.model.modes, "paper", self.keys.tolerance).scores()["f_score"]
        return brain

    def predict_side(self, side: str, brain: Any, utterances: Sequence[Utterance]) -> Predictions:
        brain.modules["model"] = self.source_model if side == "source" else self.model
        return self.predict(brain, utterances)

    def provenance(self) -> dict[str, Any]:
        offset = (self.model.frontend.mean.cpu() - self.before.frontend.mean.cpu()).numpy()
        return super().provenance() | {MODE_MEANS: self.mode_means and moved_means(self.mode_means, offset)}

    def test(self, run: Run, brain: Any) -> dict[str, Any]:
        if self.source_model is not self.model:
            facts = read_json(run.folder / "model" / CONFIG)["provenance"]
            self.source_model.save(run.folder / SOURCE_MODEL, facts | {MODE_MEANS: self.mode_means})
        return super().test(run, brain) | {"target_normalisation": self.keys.target_normalisation}

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        note = f"\nmodel/ has the target's normalisation, and {SOURCE_MODEL}/ the source's. Each is scored on its own."
        return super().summary(results) + note * results.get("target_normalisation", False)

    def plot(self, run: Run, predictions: Predictions) -> None:
        from pmsing.plots import plot_embeddings

        super().plot(run, predictions)
        singers = {
            f"source: {'+'.join(self.dataset.sources)}": (self.dataset.part("test"), self.source_model),
            f"target: {self.target_name}": (self.target_test or self.sung, self.model),
        }
        panels = {
            "before": {name: self._embeddings(self.before, own) for name, (own, _) in singers.items()},
            "after": {name: self._embeddings(model, own) for name, (own, model) in singers.items()},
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
