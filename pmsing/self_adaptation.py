"""The recipe that scores `pmsing adapt`'s method on a corpus, as AP-Net is scored."""

import time
from collections.abc import Iterator
from dataclasses import replace

from pmsing.adaptation.base import TargetKeys, TargetRecipe
from pmsing.data.batches import Example
from pmsing.normalisation import MODE_MEANS
from singlab.device import device_name, pick_device
from singlab.errors import InputError
from singlab.segments import runs
from singlab.training.run import Run


class SelfAdaptationKeys(TargetKeys):
    only_mode: str | None = None


class SelfAdaptationRecipe(TargetRecipe):
    Brain = None
    Keys = SelfAdaptationKeys
    objects = ("method",)
    optional_objects = ()

    @property
    def utterances_per_batch(self) -> int:
        return 16

    def _one_mode(self) -> Iterator[Example]:
        """The stretches of the target that hold that mode and rests alone."""
        if self.keys.target_folder is not None:
            raise InputError("only_mode needs a target_singer, whose labels say where the mode is")
        if self.keys.only_mode not in self.model.modes:
            raise InputError(f"only_mode: expected one of {', '.join(self.model.modes)}, not '{self.keys.only_mode}'")
        for labelled in self.target_train:
            example, mode = self.examples[labelled.id], self.model.labels.index(self.keys.only_mode)
            classes = replace(example, utterance=labelled).targets()
            for start, end, kept in runs((classes == mode) | (classes == 0)):
                if kept and classes[start:end].any():
                    utterance = replace(example.utterance, duration=(end - start) * example.hop)
                    yield replace(example, utterance=utterance, first=example.first + start, frames=end - start)

    def train(self, run: Run) -> None:
        examples = list(self._one_mode()) if self.keys.only_mode else [self.examples[u.id] for u in self.sung]
        if not examples:
            raise InputError(f"{self.target_name}: has no {self.keys.only_mode} singing")
        device, started = pick_device(self.keys.device), time.perf_counter()
        outcome = self.hparams["method"](self.model.to(device), examples, self.keys.seed)
        seconds, rounds = time.perf_counter() - started, self.keys.number_of_epochs * outcome.trained
        self.mode_means = self.model.provenance[MODE_MEANS]
        self.facts |= {"device": device_name(device), "precision": "fp32", "epochs": rounds, "best_epoch": rounds}
        self.facts |= {"adapted": outcome.adapted, "seconds": seconds, "seconds_per_epoch": seconds / max(rounds, 1)}
