"""The AP-Net recipe: adapts a trained P-Net to a new singer from that singer's audio alone."""

import copy
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from pmsing.adversarial import OUTPUT, AdaptationBrain
from pmsing.data.corpus import Utterance, labels_digest
from pmsing.data.dataset import Dataset, corpus_of, divide, known_singers, require
from pmsing.data.unlabelled import read_unlabelled
from pmsing.labels import CLASSES
from pmsing.models import PhonationModel
from pmsing.models.discriminator import SingerDiscriminator
from pmsing.scoring import Predictions, Scorecard, count, predict
from pmsing.training import DetectionKeys, DetectionRecipe
from singlab.corpora import SYNTHETIC
from singlab.errors import InputError
from singlab.files import read_json
from singlab.model_folder import locate
from singlab.text_table import fraction
from singlab.training.keys import Names
from singlab.training.run import SETTINGS, Run
from singlab.training.settings import Settings

logger = logging.getLogger(__name__)

PAPER_TARGET = "MM"
PLOTTED_UTTERANCES = 30


View = Literal["bottleneck", "encoder", "output"] | NonNegativeInt


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class AdaptationKeys(DetectionKeys):
    split_seed: int | None = Field(ge=0)  # type: ignore[assignment]
    target_singer: Names = None
    target_folder: Path | None = None
    discriminator_input: Annotated[list[View], BeforeValidator(_listed), Field(min_length=1)]
    discriminator_width: PositiveInt
    discriminator_steps: PositiveInt
    max_source_drop: float = Field(ge=0)
    adversarial_weight: float = Field(ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if self.target_singer and self.target_folder:
            raise ValueError("give target_singer or target_folder, not both")
        return self


class AdaptationRecipe(DetectionRecipe):
    Keys = AdaptationKeys
    objects = ("decoder", "loss", "opt_class", "lr_annealing", "discriminator_opt_class")

    def __init__(self, settings: Settings) -> None:
        if settings.keys.pretrained is None:
            raise InputError("AP-Net starts from a trained P-Net: pass --pretrained=RUN/model")
        super().__init__(settings)
        self.views = self._views()
        self.before = copy.deepcopy(self.model)
        if self.keys.target_folder is None:
            self.targets = self._target_singers()
            self.target_name, self.target_test = (
                "+".join(self.targets),
                self.dataset.part("test", self.targets),
            )
            require(self.dataset, ["test"], self.targets)
            # Without their segments, so that no label of the target can reach the training.
            self.unlabelled = [replace(u, segments=()) for u in self.dataset.part("train", self.targets)]
        else:
            self.target_name, self.target_test = self.keys.target_folder.resolve().name, []
            self.unlabelled = read_unlabelled(self.keys.target_folder, self.cache)
            self.inputs["target"] = labels_digest(self.unlabelled)

    def _dataset(self) -> Dataset:
        """The corpus and its division are the parent's, but for the keys that this run sets."""
        given = {key for key, value in self.settings.values.items() if value is not None}
        inherited = self.parent["data_keys"] | {"source_singer": self.parent["source_singers"]}
        parent_run = locate(self.keys.pretrained).resolve().parent
        if (parent_run / SETTINGS).is_file():
            folder = read_json(parent_run / SETTINGS)["data_folder"]
            inherited["data_folder"] = folder and Path(folder)
        elif self.parent["corpus"] != SYNTHETIC and "data_folder" not in given:
            raise InputError(f"{self.keys.pretrained}: was trained on {self.parent['corpus']}; pass its --data_folder")
        if self.parent["splits_from_file"]:
            inherited["splits"] = parent_run / "splits.csv"
        self.keys = self.keys.model_copy(update={key: value for key, value in inherited.items() if key not in given})
        self.settings = replace(self.settings, keys=self.keys)
        return divide(self.keys, corpus_of(self.keys), self.parent["seen"])

    def _target_singers(self) -> list[str]:
        others = self.dataset.others
        if self.keys.target_singer is None:
            if PAPER_TARGET not in others and len(others) != 1:
                choice = f"one of {', '.join(others)}" if others else "a singer whom the P-Net was not trained on"
                raise InputError(f"pass --target_folder, or --target_singer with {choice}")
            return [PAPER_TARGET] if PAPER_TARGET in others else others
        targets = known_singers(self.keys.target_singer, self.dataset.corpus, "target_singer")
        if both := set(targets) & set(self.dataset.sources):
            raise InputError(f"target_singer: {min(both)} is a source singer, whose labels are trained on")
        return targets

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

    @property
    def title(self) -> str:
        return f"{super().title}, adapted to {self.target_name}"

    def needed(self) -> tuple[list[Utterance], list[Utterance]]:
        return super().needed()[0] + self.unlabelled, self.dataset.part("test") + self.target_test

    def prepare(self) -> None:
        super().prepare()
        silent = self.model.frontend.silent
        self.sung = [u for u in self.unlabelled if not silent(torch.tensor(self.examples[u.id].features())).all()]
        if not self.sung:
            raise InputError(f"{self.target_name}: holds no sound to adapt to")
        logger.info("Unlabelled singing of %s: %.0f s", self.target_name, sum(u.duration for u in self.sung))

    def make_brain(self, run: Run) -> AdaptationBrain:
        widths = self.model.network.widths
        sizes = [len(CLASSES) if view == OUTPUT else widths[view] for view in self.views]
        modules = {
            "model": self.model,
            "discriminator": SingerDiscriminator(sizes, self.keys.discriminator_width),
        }
        brain = self.hparams.get("brain", AdaptationBrain)(modules, self.hparams, run, self.title)
        brain.views, brain.target_set = self.views, self.batches(self.sung, self.keys.seed + 1)
        if self.keys.number_of_epochs:
            found = predict(self.before.to(brain.device), self.batches(self.dataset.part("valid")))
            brain.source_before = count(found, "paper", self.keys.tolerance).scores()["f_score"]
        return brain

    def score(self, card: Scorecard, run: Run) -> tuple[dict[str, Any], dict[str, Predictions]]:
        self.before.to(self.model.frontend.mean.device)
        results: dict[str, Any] = {"before": {"target": None}, "test": {"target": None}}
        sets = {}
        for side, utterances in (("source", self.dataset.part("test")), ("target", self.target_test)):
            for moment, model in (("before", self.before), ("test", self.model)) if utterances else ():
                sets[f"{moment}_{side}"] = found = predict(model, self.batches(utterances))
                results[moment][side] = card.add(f"{moment}.{side}", found, dcase=moment == "test")
        results["recovered"] = None
        if self.target_test:
            source, before, after = (
                results[m][s]["f_score"] for m, s in (("before", "source"), ("before", "target"), ("test", "target"))
            )
            results["recovered"] = (after - before) / (source - before) if source > before else None
        self.plot(run, sets.get("test_target") or sets["test_source"])
        self._plot_embeddings(run)
        return results, sets

    def _plot_embeddings(self, run: Run) -> None:
        from pmsing.plots import plot_embeddings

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

    def describe_data(self) -> dict[str, Any]:
        return super().describe_data() | {"adapted_to": self.target_name}

    @classmethod
    def scored_sets(cls, results: Mapping[str, Any]) -> dict[str, Any]:
        names = {"source": "+".join(results["source_singers"]), "target": results["adapted_to"]}
        return {
            f"{name} ({side}) {word}": results[moment][side]
            for side, name in names.items()
            for moment, word in (("before", "before"), ("test", "after"))
            if results[moment][side]
        }

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        if results["test"]["target"] is None:
            return f"{super().summary(results)}\n{results['adapted_to']} has no labels, so it has no score."
        return f"{super().summary(results)}\nShare of the lost F-score won back: {fraction(results['recovered'])}"
