"""The steps that every training recipe goes through, whatever it trains."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch.utils.data import DataLoader

from singlab.code import code_hashes
from singlab.device import device_name, pick_device, pick_precision, tune_cpu_training
from singlab.errors import InputError
from singlab.io.cache import Cache
from singlab.io.files import read_json, remove, write_json
from singlab.metrics.bootstrap import Resampled
from singlab.model_folder import PARTS, Model, model_digest
from singlab.plugins import import_file
from singlab.registry import describe
from singlab.tables.figures import Description
from singlab.training import distributed
from singlab.training.brain import BaseBrain
from singlab.training.keys import RunKeys
from singlab.training.options import Options
from singlab.training.run import RESULTS, Run, holds_work, read_record, saved_epochs, trained_epochs
from singlab.training.settings import Settings, Typed, load_settings

logger = logging.getLogger(__name__)


class Recipe(ABC):
    """Making one reads and checks the settings and the corpus, and writes to the cache alone."""

    Keys: ClassVar[type[RunKeys]]
    objects: ClassVar[tuple[str, ...]]  # the YAML's entries that the recipe takes from `hparams`
    optional_objects: ClassVar[tuple[str, ...]] = ("brain",)
    scoring_keys: ClassVar[frozenset[str]] = frozenset()  # these can change without retraining
    version_1_keys: ClassVar[Mapping[str, Any]] = {}  # what keys left at their defaults meant in such a run folder

    model_class: ClassVar[type[Model]]

    model: Model
    corpus: str  # its name, which every result carries
    inputs: dict[str, str]  # hashes of what is read from paths, with one named "labels"

    def __init__(self, settings: Settings) -> None:
        tune_cpu_training()
        settings = self._as_begun(settings)
        self.settings, self.hparams = settings, settings.build()
        pick_precision(settings.keys.precision, pick_device(settings.keys.device))  # refuses before any work
        if not settings.keys.number_of_epochs and settings.keys.pretrained is None:
            raise InputError("number_of_epochs: 0 tests a pretrained model, but there is none")
        self.keys: Any = settings.keys
        self.cache = Cache(self.keys.cache_folder)
        self.model = self._model()
        self.parent = self.model.provenance
        self.inputs = {} if self.keys.pretrained is None else {"pretrained": model_digest(self.keys.pretrained)}

    def _as_begun(self, settings: Settings) -> Settings:
        """A run that was begun in a version 1 folder keeps the split that it had."""
        keys, fields = settings.keys, type(settings.keys).model_fields
        record = (folder := keys.output_folder) and read_record(folder)
        if not folder or not record or record["first_version"] > 1 or not holds_work(folder):
            return settings
        unset = [key for key in self.version_1_keys if getattr(keys, key) == fields[key].default]
        return replace(settings, keys=keys.model_copy(update={key: self.version_1_keys[key] for key in unset}))

    def _model(self) -> Model:
        """A pretrained model brings its own front end, statistics and network."""
        if self.keys.pretrained is None:
            model = self.model_class(*(self.hparams[name] for name in PARTS))
            model.describe()  # a part that cannot be saved must fail before training, not after
            return model
        model = self.model_class.load(self.keys.pretrained)
        for name in {"frontend", "network"} & self.hparams.keys():
            asked = self.settings.overridden & {name, *self.settings.uses[name]}
            if describe(self.hparams[name]) != describe(getattr(model, name)):
                if asked:
                    raise InputError(f"--{min(asked)}: the {name} of {self.keys.pretrained} cannot be changed")
                logger.info("The %s is that of %s, not the YAML's", name, self.keys.pretrained)
        model.decoder = self.hparams.get("decoder") or model.decoder
        return model

    @abstractmethod
    def prepare(self) -> None:
        """Describes the data in the log, and fills the feature cache."""

    def make_brain(self, run: Run) -> BaseBrain:
        """With `fit`, what `train` needs, unless a recipe has its own."""
        raise NotImplementedError

    def fit(self, brain: Any) -> None:
        raise NotImplementedError

    @abstractmethod
    def test(self, run: Run) -> dict[str, Any]:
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

    def data_loader(self, dataset: Any, batches: Any, collate: Callable[[Any], Any]) -> DataLoader:
        # A generator of its own, or starting the workers would draw from the model's random numbers.
        workers, generator = self.keys.num_workers, torch.Generator()
        return DataLoader(dataset, batch_sampler=batches, collate_fn=collate, num_workers=workers, generator=generator)

    def plan(self, shared_root: Path | None = None, rescore: Path | None = None) -> Run:
        """`rescore` is the run whose weights this one will test in place of training."""
        code = code_hashes([type(self), self.model, self.model.decoder, self.hparams])
        inputs = self.inputs | ({"weights": model_digest(rescore)} if rescore else {})
        return Run.plan(self.settings, inputs, code, shared_root)

    def complete(self, run: Run, rescore: Path | None = None) -> None:
        """Finishes the run, unless it is finished or another job finishes it meanwhile."""
        if not distributed.on_main(lambda: run.finished):
            with run.claim():
                if not distributed.on_main(lambda: run.finished):
                    self.execute(run) if rescore is None else self.rescore(run, rescore)

    def execute(self, run: Run, test_only: bool = False) -> dict[str, Any]:
        """Trains what remains, tests the best epoch and saves it. The caller has claimed the run."""
        if distributed.on_main(lambda: run.finished and trained_epochs(run.folder) < saved_epochs(run.folder)):
            logger.info("%s is finished, and has no checkpoints; these are its results", run.folder)
            return read_json(run.folder / RESULTS)
        started = time.perf_counter()
        distributed.main_first(self.prepare)
        facts = {"preparation_seconds": time.perf_counter() - started, "processes": distributed.size()}
        facts |= self.train(run, test_only)
        return distributed.on_main(lambda: self._finish(run, facts))

    def train(self, run: Run, test_only: bool) -> dict[str, Any]:
        """Leaves the best weights in `self.model`, and returns the facts of the training."""
        return self.train_brain(self.make_brain(run), test_only)

    def train_brain(self, brain: BaseBrain, test_only: bool) -> dict[str, Any]:
        device = device_name(torch.device(brain.device))
        logger.info(
            "%s parameters, on %s in %s → %s", f"{self.parameters:,}", device, brain.precision, brain.run.folder
        )
        facts: dict[str, Any] = {"device": device, "precision": brain.precision, "best_epoch": 0}
        if self.keys.number_of_epochs:
            if not test_only:
                self.fit(brain)
            brain.load_best()
            distributed.on_main(lambda: brain.history.plot(brain.best_epoch))
            facts |= {"best_epoch": brain.best_epoch, "valid": brain.history.epochs[brain.best_epoch - 1]["valid"]}
        return facts | {"epochs": len(brain.history.epochs), "seconds_per_epoch": brain.history.seconds_per_epoch}

    def rescore(self, run: Run, trained: Path) -> dict[str, Any]:
        """Tests another run's weights under this one's decoder and scoring keys."""
        self.prepare()
        self.model.load_state_dict(type(self.model).load(trained).state_dict())
        self.model.to(pick_device(self.settings.keys.device))
        return self._finish(run, read_json(trained / RESULTS))

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.model.network.parameters())

    def _finish(self, run: Run, training: dict[str, Any]) -> dict[str, Any]:
        self.model.eval()
        facts = {
            "corpus": self.corpus,
            "pretrained_on": self.model.corpora,
            "yaml": self.settings.path.name,
            "seed": self.settings.keys.seed,
            "epochs": training["epochs"],
            "best_epoch": training["best_epoch"],
            "hashes": self.inputs,
            **run.origin(),
        }
        remove(run.folder / RESULTS)  # it is written last, and vouches for the rest
        self.model.save(run.folder / "model", facts | self.provenance())
        results = training | facts | {"parameters": self.parameters} | self.test(run)
        write_json(run.folder / RESULTS, results)
        return results


def run_recipe(options: Options) -> str:
    """Does what a recipe's command line asks, and returns what to tell the user."""
    for path in options.imports:
        import_file(path)
    typed = {key: Typed(value) for key, value in options.overrides.items()}
    settings = load_settings(options.yaml, typed, options.quick)
    distributed.join(pick_device(settings.keys.device))
    recipe: Recipe = distributed.main_first(lambda: settings.recipe(settings))
    if options.prepare_only:
        distributed.on_main(recipe.prepare)
        return "" if distributed.rank() else f"Prepared {recipe.corpus} in {settings.keys.cache_folder}"
    run = replace(recipe.plan(), allow_changed_code=options.allow_changed_code)
    if options.test_only and settings.keys.number_of_epochs and not trained_epochs(run.folder):
        raise InputError(f"{run.folder}: holds no checkpoint to test; train first")
    with run.claim(options.test_only):
        results = recipe.execute(run, options.test_only)
    return (
        ""
        if distributed.rank()
        else f"{recipe.summary(results)}\n\nResults: {run.folder}\nModel:   {run.folder / 'model'}"
    )
