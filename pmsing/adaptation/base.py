"""What the recipes that adapt a model share: the target singer's audio, and scores before and after."""

import copy
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, model_validator

from pmsing.data.corpus import Utterance, labels_digest
from pmsing.data.dataset import Dataset, corpus_of, known_singers, make_dataset, require
from pmsing.data.loading import load_corpus
from pmsing.data.unlabelled import read_unlabelled
from pmsing.labels import MODES
from pmsing.scoring import Predictions, Scorecard, predict
from pmsing.training import DetectionKeys, DetectionRecipe
from singlab.errors import InputError
from singlab.io.corpora import SYNTHETIC
from singlab.io.files import read_json
from singlab.io.text_table import fraction
from singlab.model_folder import locate
from singlab.training.keys import Names
from singlab.training.run import SETTINGS, Run
from singlab.training.settings import Settings

logger = logging.getLogger(__name__)

PAPER_TARGET = "MM"
TARGETS = ("target_singer", "target_folder", "synthetic_target")


class TargetKeys(DetectionKeys):
    split_seed: int | None = Field(ge=0)  # type: ignore[assignment]
    target_singer: Names = None
    target_folder: Path | None = None
    synthetic_target: Literal["microphone", "room", "voice_source", "pitch", "all", "random"] | None = None
    target_seed: int = Field(0, ge=0)  # of a synthetic target
    target_shares: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] | None = None  # of its three modes

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if len(given := [key for key in TARGETS if getattr(self, key)]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if not self.synthetic_target and (self.target_seed or self.target_shares):
            raise ValueError("target_seed and target_shares describe a synthetic_target, but there is none")
        if self.target_shares and not 0 < sum(self.target_shares) < math.inf:
            raise ValueError("target_shares: at least one must be above 0, and all finite")
        return self


class TargetRecipe(DetectionRecipe):
    def __init__(self, settings: Settings) -> None:
        if settings.keys.pretrained is None:
            raise InputError("adapting starts from a trained model: pass --pretrained=RUN/model")
        super().__init__(settings)
        self.before = copy.deepcopy(self.model)
        self.target_train: list[Utterance] = []  # with their labels, as those to test on
        self.target_test: list[Utterance] = []
        if self.keys.target_folder is not None:
            self.target_name = self.keys.target_folder.resolve().name
            self.unlabelled = read_unlabelled(self.keys.target_folder, self.cache)
            self.inputs["target"] = labels_digest(self.unlabelled)
            return
        labelled = self._synthetic_target if self.keys.synthetic_target else self._corpus_target
        self.target_name, self.target_train, self.target_test = labelled()
        # Without their segments, so that no label of the target can reach the training.
        self.unlabelled = [replace(utterance, segments=()) for utterance in self.target_train]

    def _corpus_target(self) -> tuple[str, list[Utterance], list[Utterance]]:
        """The target's name, the utterances to adapt to and those to test on."""
        singers = self._target_singers()
        require(self.dataset, ["test"], singers)
        if not (heard := self.dataset.part("train", singers)):
            raise InputError(f"{singers[0]}: has one song, which is tested on; adapt to more with --target_folder")
        return "+".join(singers), heard, self.dataset.part("test", singers)

    def _synthetic_target(self) -> tuple[str, list[Utterance], list[Utterance]]:
        """The same. Three fifths are adapted to, as of a corpus's singer, and all the others are tested on."""
        from pmsing.data.synthetic.targets import target_folder  # slow to import

        keys = self.keys
        if self.model.modes != MODES:
            raise InputError(f"synthetic_target: sings {', '.join(MODES)}, which are not the model's labels")
        kind = keys.synthetic_target
        folder = target_folder(self.cache, kind, keys.target_seed, keys.target_shares, keys.synthetic_size)
        utterances = list(load_corpus(folder, self.cache).utterances)
        self.inputs["target"], heard = labels_digest(utterances), len(utterances) * 3 // 5
        return f"{SYNTHETIC} {kind.replace('_', ' ')}", utterances[:heard], utterances[heard:]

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
        return make_dataset(self.keys, corpus_of(self.keys), self.parent["seen"])

    def _target_singers(self) -> list[str]:
        others = self.dataset.others
        if self.keys.target_singer is None:
            if PAPER_TARGET not in others and len(others) != 1:
                choice = f"one of {', '.join(others)}" if others else "a singer whom the model was not trained on"
                raise InputError(f"pass --target_folder, or --target_singer with {choice}")
            return [PAPER_TARGET] if PAPER_TARGET in others else others
        named = known_singers(self.keys.target_singer, self.dataset.corpus, "target_singer")
        if both := set(named) & set(self.dataset.sources):
            raise InputError(f"target_singer: {min(both)} is a source singer, whose labels are trained on")
        return named

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{super().title}, adapted to {self.target_name}"

    def needed(self) -> tuple[list[Utterance], list[Utterance]]:
        return super().needed()[0] + self.unlabelled, self.dataset.part("test") + self.target_test

    def make_features(self) -> None:
        super().make_features()
        silent = self.model.frontend.silent
        self.sung = [u for u in self.unlabelled if not silent(torch.tensor(self.examples[u.id].features())).all()]
        if not self.sung:
            raise InputError(f"{self.target_name}: holds no sound to adapt to")
        logger.info("Unlabelled singing of %s: %.0f s", self.target_name, sum(u.duration for u in self.sung))

    def predict_side(self, side: str, brain: Any, utterances: Sequence[Utterance]) -> Predictions:
        """By the adapted model, on the `source` or the `target`."""
        return self.predict(brain, utterances)

    def score(self, card: Scorecard, run: Run, brain: Any) -> tuple[dict[str, Any], dict[str, Predictions]]:
        self.before.to(self.model.frontend.mean.device)
        results: dict[str, Any] = {"before": {"target": None}, "test": {"target": None}}
        sets = {}
        for side, utterances in (("source", self.dataset.part("test")), ("target", self.target_test)):
            for moment in ("before", "test") if utterances else ():
                if moment == "before":
                    found = predict(self.before, self.batches(utterances))
                else:
                    found = self.predict_side(side, brain, utterances)
                sets[f"{moment}_{side}"] = found
                results[moment][side] = card.add(f"{moment}.{side}", found, dcase=moment == "test")
        results["recovered"] = results["gain"] = None
        if self.target_test:
            source, before, after = (
                results[m][s]["f_score"] for m, s in (("before", "source"), ("before", "target"), ("test", "target"))
            )
            results["gain"] = after - before
            results["recovered"] = (after - before) / (source - before) if source > before else None
        self.plot(run, sets.get("test_target") or sets["test_source"])
        return results, sets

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
        return f"{super().summary(results)}\nShare of the lost F-score recovered: {fraction(results['recovered'])}"
