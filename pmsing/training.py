"""The recipe that trains a phonation model on labelled singing: P-Net, a baseline or your own."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch.utils.data import DataLoader

from pmsing.augmentation import augmented_examples
from pmsing.brains import DetectionBrain
from pmsing.data.batches import Example, PaddedBatches, cached_examples
from pmsing.data.corpus import Utterance, missing_modes, statistics, statistics_table
from pmsing.data.dataset import DataKeys, Dataset, corpus_of, make_dataset, require
from pmsing.labels import MODES, checked_labels
from pmsing.models import PhonationModel
from pmsing.normalisation import MODE_MEANS, mode_means
from pmsing.scoring import Predictions, Scorecard, predict, resampled, write_predictions
from singlab.device import pick_device
from singlab.errors import InputError
from singlab.io.files import write_text
from singlab.io.text_table import aligned, fraction, span
from singlab.limits import parameter_limit
from singlab.metrics.bootstrap import FEWEST_UNITS
from singlab.registry import N_CLASSES
from singlab.tables.figures import Description
from singlab.training.batching import LengthBuckets
from singlab.training.brain import BaseBrain
from singlab.training.keys import RunKeys
from singlab.training.loading import make_loader
from singlab.training.recipe import Recipe
from singlab.training.run import Run
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS

logger = logging.getLogger(__name__)

PLOTTED = 4  # test utterances
CPU_SCORED = 8  # utterances in a batch that is only scored. More would mostly add padding, which a CPU pays for.


class DetectionKeys(DataKeys):
    tolerance: float = Field(0.1, ge=0, allow_inf_nan=False)


class DetectionRecipe(Recipe):
    Brain: ClassVar[type[BaseBrain] | None] = DetectionBrain
    Keys: ClassVar[type[RunKeys]] = DetectionKeys
    objects: ClassVar[tuple[str, ...]] = ("frontend", "network", "decoder", "loss", "opt_class", "lr_annealing")
    optional_objects: ClassVar[tuple[str, ...]] = (*Recipe.optional_objects, "augmentation")
    scoring_keys = frozenset({"decoder", "tolerance"})
    version_1_keys = {"split_by": "utterance", "find_copies": False}
    model_class = PhonationModel
    model: PhonationModel

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if self.keys.labels is not None and set(self.keys.labels) != set(self.model.modes):
            raise InputError(f"labels: those of {self.keys.pretrained} are {', '.join(self.model.modes)}, and stay so")
        if self.model.modes != MODES:
            self.keys = self.keys.model_copy(update={"labels": list(self.model.modes)})
        if weights := getattr(self.model.frontend, "weights_hash", None):
            self.inputs["frontend_weights"] = weights
        self.dataset = self._dataset()
        self.corpus = self.dataset.corpus.name
        require(self.dataset, SPLITS if self.keys.number_of_epochs else ["test"], self.dataset.sources)
        self.inputs["labels"] = self.dataset.digest
        self.mode_means = self.parent.get(MODE_MEANS)
        self.examples: dict[str, Example] = {}

    def new_model(self) -> PhonationModel:
        """The network gets an output for rest and for each label."""
        modes, network = checked_labels(self.keys.labels or MODES), self.hparams["network"]
        if getattr(network, "arguments", {}).get(N_CLASSES, len(modes) + 1) != len(modes) + 1:
            with parameter_limit():
                network = type(network)(**network.arguments | {N_CLASSES: len(modes) + 1})
        if modes != MODES and "classes" not in inspect.signature(self.hparams["decoder"]).parameters:
            raise InputError("decoder: for other labels than the three modes, its call must take `classes`")
        return PhonationModel(self.hparams["frontend"], network, self.hparams["decoder"], modes)

    def _dataset(self) -> Dataset:
        return make_dataset(self.keys, corpus_of(self.keys), self.parent.get("seen", {}))

    @property
    def title(self) -> str:  # type: ignore[override]
        note = f" ({self.dataset.corpus.note})" if self.dataset.corpus.note else ""
        return f"{self.settings.path.stem} on {self.corpus}{note}, trained on {', '.join(self.dataset.sources)}"

    def taught(self) -> list[Utterance]:
        """The utterances whose labels are trained on."""
        return self.dataset.part("train")

    def typical(self) -> list[Utterance]:
        """The singing that `pmsing adapt` compares a new voice with."""
        return self.taught()

    @property
    def utterances_per_batch(self) -> int:
        return self.keys.batch_size

    def needed(self) -> tuple[list[Utterance], list[Utterance]]:
        """The utterances that the model learns from, and those that it is only tested on."""
        learnt = self.taught() + self.dataset.part("valid") if self.keys.number_of_epochs else []
        return learnt, self.dataset.part("test", self.dataset.corpus.singers)

    def make_features(self) -> None:
        sizes = ", ".join(f"{len(self.dataset.part(split))} {split}" for split in SPLITS)
        table = aligned(statistics_table(self.dataset.corpus.utterances))
        logger.info("%s\n%s\nUtterances: %s", self.title, table, sizes)
        if self.keys.number_of_epochs and (missing := missing_modes(self.taught(), self.model.modes)):
            logger.warning("The training set holds no %s singing, so the model cannot learn it", " or ".join(missing))
        learnt, tested = self.needed()
        examples = cached_examples(learnt + tested, self.model, self.cache)
        self.examples = {example.utterance.id: example for example in examples}
        self.variants = {u.id: [self.examples[u.id]] for u in learnt}
        if self.keys.number_of_epochs and (augmentation := self.hparams.get("augmentation")):
            for copies in augmented_examples(self.taught(), self.model, augmentation, self.cache):
                self.variants[copies[0].utterance.id] += copies
        if self.keys.pretrained is None:
            features = (example.features() for u in self.dataset.part("train") for example in self.variants[u.id])
            self.model.frontend.fit(map(torch.tensor, features))
        if learnt:
            lowest = min((u.recording for u in learnt + tested), key=lambda recording: recording.sample_rate)
            if lowest.sample_rate / 2 < self.model.frontend.bandwidth:
                self.model.frontend.limit(lowest.sample_rate / 2)
                logger.info("Using sound up to %g Hz only, the limit of %s", lowest.sample_rate / 2, lowest.path)
        if self.keys.number_of_epochs:
            typical = (self.examples[utterance.id] for utterance in self.typical())
            means, counts = mode_means(((e.features(), e.targets()) for e in typical), len(self.model.modes))
            self.mode_means = means.round(4).tolist() if counts.all() else None
        for utterance in tested:
            self.model.check_rate(utterance.recording.path, utterance.recording.sample_rate)

    def batches(
        self, utterances: Sequence[Utterance], seed: int | None = None, every_epoch: bool = False
    ) -> DataLoader:
        """Shuffled by `seed` and the epoch, if there is a seed. Augmented copies then take turns."""
        examples = [e for u in utterances for e in ([self.examples[u.id]] if seed is None else self.variants[u.id])]
        lengths = [example.frames for example in examples]
        size = self.utterances_per_batch
        if seed is None and pick_device(self.keys.device).type == "cpu":
            size = min(size, CPU_SCORED)
        buckets = LengthBuckets(lengths, size, seed, len(examples) // max(len(utterances), 1))
        dataset = PaddedBatches(examples, self.model.frontend.size, self.model.stride)
        return make_loader(dataset, buckets, self.keys, every_epoch or seed is not None)

    def batches_of(self, split: str) -> DataLoader:
        return self.batches(self.dataset.part(split), self.keys.seed if split == "train" else None, every_epoch=True)

    def predict(self, brain: DetectionBrain | None, utterances: Sequence[Utterance]) -> Predictions:
        """Through the Brain's test stage, if the recipe has a Brain."""
        batches = self.batches(utterances)
        return predict(self.model, batches) if brain is None else brain.predict(batches)

    def test(self, run: Run, brain: DetectionBrain | None) -> dict[str, Any]:
        card = Scorecard(self.keys.tolerance, self.model.modes, by_singer=self.dataset.split_by == "singer")
        results, sets = self.score(card, run, brain)
        card.write(run.folder)
        write_predictions(run.folder, sets)
        self.plot_confusion(run, results)
        write_text(run.folder / "splits.csv", self.dataset.splits_csv())
        return {
            "corpus_statistics": statistics(self.dataset.corpus.utterances),
            **self.describe_data(),
            **results,
        }

    def score(self, card: Scorecard, run: Run, brain: Any) -> tuple[dict[str, Any], dict[str, Predictions]]:
        """The scores, and the named sets of predictions behind them."""
        found = self.predict(brain, self.needed()[1])
        own = [pair for pair in found if pair[0].singer in self.dataset.sources]
        others = [pair for pair in found if pair[0].singer not in self.dataset.sources]
        results = {"test": card.add("test", own, dcase=True)}
        results["other_singers"] = {
            singer: card.add(f"other_singers.{singer}", [pair for pair in others if pair[0].singer == singer])
            for singer in self.dataset.others
        }
        self.plot(run, own)
        return results, {"test": own, "other_singers": others}

    def plot(self, run: Run, predictions: Predictions) -> None:
        from pmsing.plots import plot_examples

        rows = [
            (
                u.id,
                self.model.frontend.picture(self.examples[u.id].features()),
                u.duration,
                {"true": u.segments, "detected": found},
            )
            for u, found in predictions[:: max(len(predictions) // PLOTTED, 1)][:PLOTTED]
        ]
        plot_examples(run.folder / "test_examples.png", f"{self.title}: test utterances", rows, self.model.modes)

    def plot_confusion(self, run: Run, results: Mapping[str, Any]) -> None:
        from pmsing.plots import plot_confusion

        sets = self.scored_sets({**self.describe_data(), **results})
        plot_confusion(run.folder / "confusion.png", self.title, {name: own["confusion"] for name, own in sets.items()})

    def describe_data(self) -> dict[str, Any]:
        return {
            "corpus_note": self.dataset.corpus.note,
            "source_singers": self.dataset.sources,
            "split": self.dataset.protocol,
            "labels": self.model.modes,
        }

    def provenance(self) -> dict[str, Any]:
        division = DataKeys.model_fields.keys() - RunKeys.model_fields.keys() - {"splits", "labels"} | {"split_seed"}
        return {
            **self.describe_data(),
            "data_keys": self.keys.model_dump(mode="json", include=division) | {"split_by": self.dataset.split_by},
            MODE_MEANS: self.mode_means,
            "splits_from_file": self.keys.splits is not None,
            "seen": self.parent.get("seen", {}) | self.dataset.seen(),
        }

    @classmethod
    def describe_corpus(cls, settings: Any) -> Description:
        corpus = corpus_of(settings.keys)
        return Description(corpus.name + f" ({corpus.note})" * bool(corpus.note), statistics_table(corpus.utterances))

    @classmethod
    def resampled(cls, folder: Path, path: str) -> Any:
        return resampled(folder, path)

    @classmethod
    def scored_sets(cls, results: Mapping[str, Any]) -> dict[str, Any]:
        others = {f"{singer} (unseen)": scores for singer, scores in results["other_singers"].items()}
        return {"+".join(results["source_singers"]): results["test"], **others}

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        modes = results.get("labels", MODES)
        rows = [["Test set", "F-score", "95% interval", "Error rate", *modes, "Frames", "Lenient F"]]
        for name, scores in cls.scored_sets(results).items():
            classes = [scores["per_class"].get(mode, {}).get("f_score") for mode in modes]
            rest = [scores["error_rate"], *classes, scores["frame_accuracy"], scores["released"]["f_score"]]
            spread = span(scores["f_score_interval"])
            rows.append([name, fraction(scores["f_score"]), spread, *map(fraction, rest)])
        note = f" ({results['corpus_note']})" if results["corpus_note"] else ""
        lines = [f"Corpus: {results['corpus']}{note}; epoch {results['best_epoch']} of {results['epochs']}"]
        lines += [f"Split: {results['split']}"] if "split" in results else []
        lines.append(aligned(rows))
        if any(
            scores.get("independent_units", FEWEST_UNITS) < FEWEST_UNITS for scores in cls.scored_sets(results).values()
        ):
            lines.append(f"An interval needs {FEWEST_UNITS} songs or source recordings, or singers if split by singer.")
        return "\n".join(lines)
