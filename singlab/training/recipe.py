"""The steps that every training recipe goes through, whatever it trains."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import nn
from torch.utils.data import DataLoader

from singlab.code import code_hashes
from singlab.device import device_name, pick_device, pick_precision, tune_cpu_training
from singlab.errors import InputError
from singlab.io.cache import Cache
from singlab.io.files import read_json, remove, write_json
from singlab.metrics.bootstrap import Resampled
from singlab.model_folder import PARTS, Model, model_digest
from singlab.precision import set_tf32
from singlab.registry import describe
from singlab.tables.figures import Description
from singlab.training import distributed
from singlab.training.brain import BaseBrain
from singlab.training.keys import RunKeys
from singlab.training.run import RESULTS, Run, holds_work, read_record, saved_epochs, trained_epochs
from singlab.training.settings import LATER_KEYS, Settings

logger = logging.getLogger(__name__)


class Recipe(ABC):
    """Making one reads and checks the settings and the corpus, and writes to the cache alone.

    The steps are then `prepare`, `make_brain`, `fit` and `finish`. The scripts in `recipes/` take them one by one,
    and `execute` takes them all.
    """

    Brain: ClassVar[type[BaseBrain] | None] = None  # unless the YAML's `brain` names another; None if it needs none
    Keys: ClassVar[type[RunKeys]]
    objects: ClassVar[tuple[str, ...]]  # the YAML's entries that the recipe takes from `hparams`
    optional_objects: ClassVar[tuple[str, ...]] = ("brain", "train_logger")
    scoring_keys: ClassVar[frozenset[str]] = frozenset()  # these can change without retraining
    version_1_keys: ClassVar[Mapping[str, Any]] = {}  # what keys left at their defaults meant in such a run folder

    model_class: ClassVar[type[Model]]

    model: Model
    corpus: str  # its name, which every result carries
    title: str
    folder: Path | None = None  # its run's, once that is planned
    inputs: dict[str, str]  # hashes of what is read from paths, with one named "labels"

    def __init__(self, settings: Settings) -> None:
        tune_cpu_training()
        settings = self._as_begun(settings)
        self.settings, self.hparams = settings, settings.build()
        device = pick_device(settings.keys.device)
        for precision in (settings.keys.precision, settings.keys.eval_precision):  # refused before any work
            pick_precision(precision, device)
        if device.type == "cuda":
            set_tf32(False, False)  # so that features and scores are in true fp32
        if not settings.keys.number_of_epochs and settings.keys.pretrained is None:
            raise InputError("number_of_epochs: 0 tests a pretrained model, but there is none")
        self.keys: Any = settings.keys
        self.cache = Cache(self.keys.cache_folder)
        self.facts: dict[str, Any] = {}  # about the training, for `results.json`
        self._late: dict[str, Any] | None = None
        self.model = self._model()
        self.parent = self.model.provenance
        self.inputs = {} if self.keys.pretrained is None else {"pretrained": model_digest(self.keys.pretrained)}

    def _as_begun(self, settings: Settings) -> Settings:
        """A run that was begun by an earlier version keeps the features and the split that it had."""
        keys, fields = settings.keys, type(settings.keys).model_fields
        record = (folder := keys.output_folder) and read_record(folder)
        if not folder or not record or not holds_work(folder):
            return settings
        if record["first_version"] < 3:
            settings = settings.as_begun(record["identity"])
        if record["first_version"] > 1:
            return settings
        unset = [key for key in self.version_1_keys if getattr(keys, key) == fields[key].default]
        return replace(settings, keys=keys.model_copy(update={key: self.version_1_keys[key] for key in unset}))

    def _model(self) -> Model:
        """A pretrained model brings its own front end, statistics and network."""
        if self.keys.pretrained is None:
            model = self.new_model()
            model.describe()  # a part that cannot be saved must fail before training, not after
            return model
        model = self.model_class.load(self.keys.pretrained)
        for name in {"frontend", "network"} & self.hparams.keys():
            asked = self.settings.overrides.keys() & {name, *self.settings.uses[name]}
            wanted, stored = describe(self.hparams[name]), describe(getattr(model, name))
            if wanted != stored:
                for key in LATER_KEYS.keys() & stored["arguments"].keys() - asked:  # the model may be older than it
                    wanted["arguments"][key] = stored["arguments"][key]
                if asked and wanted != stored:
                    raise InputError(f"--{min(asked)}: the {name} of {self.keys.pretrained} cannot be changed")
                logger.info("The %s is that of %s, not the YAML's", name, self.keys.pretrained)
        model.decoder = self.hparams.get("decoder") or model.decoder
        return model

    def new_model(self) -> Model:
        return self.model_class(*(self.hparams[name] for name in PARTS))

    @abstractmethod
    def make_features(self) -> None:
        """Describes the data in the log, and fills the feature cache."""

    def modules(self) -> dict[str, nn.Module]:
        """The Brain's."""
        return {"model": self.model}

    def batches_of(self, split: str) -> DataLoader:
        """The batches of `train` or `valid`."""
        raise NotImplementedError

    @abstractmethod
    def test(self, run: Run, brain: Any) -> dict[str, Any]:
        """Scores `self.model`, writes its predictions, and returns the recipe's part of `results.json`."""

    @abstractmethod
    def provenance(self) -> dict[str, Any]:
        """What the model folder says about the training data."""

    @classmethod
    @abstractmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        """`results.json` for a reader."""

    @classmethod
    @abstractmethod
    def describe_corpus(cls, settings: Settings) -> Description:
        """The corpus's statistics."""

    @classmethod
    def resampled(cls, folder: Path, path: str) -> Resampled | None:
        """The score at `path` in a run's results, on any selection of the test items."""
        return None

    def plan(
        self, shared_root: Path | None = None, rescore: Path | None = None, script: dict[str, str] | None = None
    ) -> Run:
        """`rescore` is the run whose weights this one will test in place of training, and `script` a user's code."""
        code = code_hashes([type(self), self.model, self.model.decoder, self.hparams]) | (script or {})
        inputs = self.inputs | ({"weights": model_digest(rescore)} if rescore else {})
        run = Run.plan(self.settings, inputs, code, shared_root)
        self.folder = run.folder
        return run

    def prepare(self) -> None:
        """Fills the feature cache, and takes the training set's statistics."""
        started = time.perf_counter()
        distributed.main_first(self.make_features)
        self.facts |= {"preparation_seconds": time.perf_counter() - started, "processes": distributed.size()}

    def loader(self, split: str) -> DataLoader | None:
        """The batches of `train` or `valid`; None if the run has no epochs, and only tests a pretrained model."""
        return self.batches_of(split) if self.keys.number_of_epochs else None

    def make_brain(self, run: Run) -> Any:
        """The Brain that trains in the run's folder."""
        return self.brain_for(run, self.modules(), self.title)

    def brain_for(self, run: Run, modules: Mapping[str, nn.Module], title: str, **hparams: Any) -> Any:
        """A Brain for the run or for a `part` of it, with these entries of the YAML replaced."""
        if self._late is None:  # once, so that one logger follows the whole run
            folder = {"output_folder": str(run.folder)}
            self._late = self.settings.build_anew(self.settings.late, **folder) | folder
        kind = self.hparams.get("brain") or self.Brain
        if not (isinstance(kind, type) and issubclass(kind, BaseBrain)):
            assert self.Brain is not None
            raise InputError(f"brain: must be a subclass of {self.Brain.__module__}.{self.Brain.__name__}")
        return kind(modules, self.hparams | self._late | hparams, run, title)

    def fit(self, brain: BaseBrain, train_set: DataLoader | None, valid_set: DataLoader | None) -> None:
        """Trains the epochs that remain, and leaves the best one's weights in the model."""
        device, run, history = device_name(torch.device(brain.device)), brain.run, brain.history
        logger.info("%s parameters, on %s in %s → %s", f"{self.parameters:,}", device, brain.precision, run.folder)
        self.facts |= {"device": device, "precision": brain.precision, "best_epoch": 0}
        if train_set is None or valid_set is None:
            brain.has_best_weights = True  # the pretrained model's
        else:
            if not run.test_only:
                brain.train(train_set, valid_set)
            brain.load_best()
            distributed.on_main(lambda: history.plot(brain.best_epoch))
            valid = history.epochs[brain.best_epoch - 1]["valid"]
            self.facts |= {"best_epoch": brain.best_epoch, "valid": valid, "selected_by": brain.selection_key}
        self.facts |= {"epochs": len(history.epochs), "seconds_per_epoch": history.seconds_per_epoch}

    def finish(self, run: Run, brain: BaseBrain | None) -> dict[str, Any]:
        """Saves the model, tests it through the Brain, and returns what it writes to `results.json`."""
        return distributed.on_main(lambda: self._finish(run, brain))

    def _finish(self, run: Run, brain: BaseBrain | None) -> dict[str, Any]:
        self.model.eval()
        facts: dict[str, Any] = {
            "corpus": self.corpus,
            "pretrained_on": self.model.corpora,
            "yaml": self.settings.path.name,
            "seed": self.keys.seed,
            **{key: self.facts[key] for key in ("epochs", "best_epoch")},
            **({"debug": True} if self.keys.debug else {}),
            "hashes": self.inputs,
            **run.origin(),
        }
        remove(run.results_file)  # it is written last, and vouches for the rest
        self.model.save(run.folder / "model", facts | self.provenance())
        results: dict[str, Any] = self.facts | facts | {"parameters": self.parameters} | self.test(run, brain)
        self.model.add_scores(run.folder / "model", self.summary(results))
        write_json(run.results_file, results)
        if brain is not None:
            brain.log.test(results["best_epoch"], results["test"])
            brain.log.close()
        return results

    def train(self, run: Run) -> BaseBrain | None:
        """The steps between `prepare` and `finish`. Returns the Brain that holds the trained model."""
        brain = self.make_brain(run)
        self.fit(brain, self.loader("train"), self.loader("valid"))
        return brain

    def stored_results(self, run: Run) -> dict[str, Any] | None:
        """Those of a finished run that has no checkpoints to go on from, and whose model must stay as it is."""
        if not distributed.on_main(lambda: run.finished and trained_epochs(run.folder) < saved_epochs(run.folder)):
            return None
        logger.info("%s is finished, and has no checkpoints; these are its results", run.folder)
        return read_json(run.results_file)

    def check_run(self, run: Run) -> None:
        """Refuses a run before any time goes into its features."""
        if run.test_only and self.keys.number_of_epochs and not trained_epochs(run.folder):
            raise InputError(f"{run.folder}: holds no checkpoint to test; train first")

    def execute(self, run: Run) -> dict[str, Any]:
        """All the steps. The caller has claimed the run."""
        if (results := self.stored_results(run)) is not None:
            return results
        self.prepare()
        return self.finish(run, self.train(run))

    def complete(self, run: Run, rescore: Path | None = None) -> None:
        """Finishes the run, unless it is finished or another job finishes it meanwhile."""
        if not distributed.on_main(lambda: run.finished):
            if rescore is None:
                self.check_run(run)
            with run.claim():
                if not distributed.on_main(lambda: run.finished):
                    self.execute(run) if rescore is None else self.rescore(run, rescore)

    def rescore(self, run: Run, trained: Path) -> dict[str, Any]:
        """Validates and tests another run's weights under this one's decoder and scoring keys."""
        self.prepare()
        self.facts = read_json(trained / RESULTS)
        self.model.load_state_dict(type(self.model).load(trained).state_dict())
        self.model.to(pick_device(self.keys.device))
        brain = None if self.Brain is None else self.brain_for(run, self.modules(), self.title)
        if brain is not None:
            brain.has_best_weights = True
            if (valid_set := self.loader("valid")) is not None:
                self.facts["valid"] = brain.validate(valid_set)
        return self.finish(run, brain)

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.network.parameters())

    def report(self, run: Run, results: Mapping[str, Any]) -> str:
        """What to tell the user at the end."""
        warning = "DEBUG RUN of a few batches: its scores and its model mean nothing.\n" * self.keys.debug
        places = f"Results: {run.folder}\nModel:   {run.folder / 'model'}"
        return f"{warning}{self.summary(results)}\n\n{places}"
