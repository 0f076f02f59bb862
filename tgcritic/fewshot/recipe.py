"""The recipe that learns singing quality from about a hundred ratings, and tests by nested cross-validation."""

import itertools
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from singlab.analysis.whisper import find_whisper, published_sizes
from singlab.code import code_digest
from singlab.device import device_name, pick_device
from singlab.errors import InputError
from singlab.io.cache import Recording, mapped
from singlab.io.corpora import read_recordings
from singlab.io.files import digest, file_digest
from singlab.io.fingerprints import Fingerprints
from singlab.parallel import parallel_map
from singlab.registry import describe
from singlab.training.run import Run
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS, shuffled
from tgcritic.assessment import CLASSES, WEIGHTS, Assessment, TooLittleSinging
from tgcritic.augmentation import AugmentationKeys, cache_key
from tgcritic.data.corpus import Song
from tgcritic.data.dataset import Dataset, load_corpus, make_dataset, with_classes, with_voices
from tgcritic.fewshot import ridge
from tgcritic.fewshot.differences import by_detuning, by_recording
from tgcritic.models.fewshot import FewShotModel, LinearRater, WindowMeasures
from tgcritic.song_recipe import RatingRecipe

logger = logging.getLogger(__name__)

FEWEST_GROUPS, MOST_SONGS, MOST_PAIRS = 10, 2000, 500
MOST_COPIES = 1200
Some = Field(min_length=1, max_length=20)


class FewShotKeys(AugmentationKeys):
    # The hash of the encoder's weights stands in for its name, and for any sizes that a YAML states.
    unhashed = AugmentationKeys.unhashed | {"speech_encoder", "encoder_width", "encoder_layers", "frontend", "network"}

    # The fit is exact, so there are no steps.
    number_of_epochs: int = Field(ge=0, le=1)
    batch_size: None = None  # type: ignore[assignment]
    lr: None = None  # type: ignore[assignment]
    folds: int = Field(5, ge=2, le=MOST_SONGS)

    speech_encoder: str
    unlabelled_folder: Path | None = None
    score_thresholds: tuple[float, float] | None = None
    depths: Annotated[list[NonNegativeInt], Some]
    tuning_weights: Annotated[list[NonNegativeFloat], Some]
    pair_weights: Annotated[list[NonNegativeFloat], Some]
    invariance_weight: NonNegativeFloat = 1
    max_gain: float = Field(1, ge=1, le=100)
    penalties: Annotated[list[PositiveFloat], Some]


class FewShotRecipe(RatingRecipe):
    """Songs that the corpus marks for testing are tested on. Without any, every song is, by cross-validation."""

    Keys = FewShotKeys
    objects = ("decoder",)
    optional_objects = ("frontend", "network")  # of which only the classes count
    model_class = FewShotModel
    model: FewShotModel

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        keys, self.learns = self.keys, bool(self.keys.number_of_epochs)
        if self.learns and keys.pretrained is not None:
            raise InputError("a few-shot model is fitted afresh; to test a pretrained one, add --number_of_epochs=0")
        self.dataset.require(["train"] if self.learns else ["test"])
        self.dataset, self.thresholds = with_classes(
            self.dataset, keys.score_thresholds or self.parent.get("score_thresholds")
        )
        self.inputs["labels"] = self.dataset.digest
        self.augmentation = keys.make_augmentation()
        self.unlabelled = read_recordings(keys.unlabelled_folder, self.cache) if keys.unlabelled_folder else []
        if self.learns:
            if len(self.dataset.part("train")) > MOST_SONGS:
                raise InputError(f"{self.corpus}: over the limit of {MOST_SONGS} songs; train TG-Critic on so many")
            self.inputs |= {"encoder": self.encoder_hash, "unlabelled": digest([r.digest for r in self.unlabelled])}

    def new_model(self) -> FewShotModel:
        """Its sizes are those of the published encoder, less the layers that no depth uses."""
        width, layers, mels = published_sizes(path := find_whisper(self.keys.speech_encoder))
        kind = type(self.hparams["frontend"]) if self.hparams.get("frontend") else WindowMeasures
        frontend = kind(width, min(layers, max(self.keys.depths)), mels)
        frontend.encoder.load_published(path)
        self.encoder_hash = file_digest(path)
        return FewShotModel(frontend, LinearRater(frontend.size), self.hparams["decoder"])

    def load_dataset(self) -> Dataset:
        corpus, seen = with_voices(self.keys, load_corpus(self.keys), folds=True), self.parent.get("seen", {})
        if not self.keys.splits:
            free = "train" if self.keys.number_of_epochs else "test"
            given = {song.group: song.split for song in corpus.songs if song.split == "test"}
            songs = (replace(song, split=song.split or given.get(song.group, free)) for song in corpus.songs)
            corpus = replace(corpus, songs=tuple(songs))
        dataset = make_dataset(self.keys, corpus, seen)
        return replace(dataset, songs=[replace(s, split="train") if s.split == "valid" else s for s in dataset.songs])

    def check_run(self, run: Run) -> None:
        """The fit leaves no checkpoint, so to test a finished run is to give its results."""
        if not run.finished:
            super().check_run(run)

    def make_features(self) -> None:
        super().make_features()
        model = self.model.to(pick_device(self.keys.device))
        weights = self.inputs.get("pretrained") or self.inputs["encoder"]
        key = [describe(model.frontend), describe(model.decoder), code_digest([model]), weights]

        def measured(recordings: Sequence[Recording], settings: Any, compute: Any) -> dict[str, Path]:
            def one(recording: Recording) -> list[tuple[str, Path]]:
                model.check_rate(recording.path, recording.sample_rate)
                try:
                    return [(recording.digest, self.cache.features(recording, settings, compute))]
                except TooLittleSinging as error:
                    logger.warning("Left out %s", error)
                    return []

            return dict(itertools.chain(*parallel_map(one, recordings, "features")))

        songs = self.dataset.part(*SPLITS)
        self.vectors = measured([s.recording for s in songs], key, lambda a: model.vectors(a, model.voicing(a)))
        self.left_out = [song.id for song in songs if song.recording.digest not in self.vectors]
        self.songs = {split: [s for s in self.dataset.part(split) if s.id not in self.left_out] for split in SPLITS}
        if self.dataset.part("test") and not self.songs["test"]:
            raise InputError(f"{self.corpus}: no song of the test set holds enough singing")
        if self.learns and len({song.singer or song.id for song in self.songs["train"]}) < FEWEST_GROUPS:
            raise InputError(f"{self.corpus}: needs {FEWEST_GROUPS} or more rated singers or songs to train on")
        if self.learns and len({song.group for song in self.songs["train"]}) < 3:
            raise InputError(f"{self.corpus}: its songs are copies of fewer than 3 singers' or voices' recordings")
        rated = Fingerprints(song.recording.fingerprint for song in self.dataset.songs)
        sources = [song.recording for song in self.songs["train"]]
        sources += [recording for recording in self.unlabelled if not rated.copies(recording.fingerprint)]
        sources = sorted(sources, key=lambda recording: recording.digest) if self.learns else []
        paired = sources[:MOST_PAIRS] if any(self.keys.pair_weights) else []
        key.append(code_digest([by_detuning]))
        self.pairs, self.copies = measured(paired, ["pairs", key], partial(by_detuning, model)), {}
        if augmentation := self.augmentation:
            copied, settings = sources[: MOST_COPIES // augmentation.copies], ["copies", key, cache_key(augmentation)]
            self.copies = measured(copied, settings, partial(by_recording, model, augmentation))

    def sample(self) -> ridge.Sample:
        """Groups are numbered in an order that `split_seed` draws. Unlabelled singing is in none."""
        songs, frontend = self.songs["train"], self.model.frontend
        order = shuffled((song.group for song in songs), self.keys.split_seed)
        group_of = {song.recording.digest: order.index(song.group) for song in songs}

        def mean_of(path: Path) -> np.ndarray:
            return mapped(path).mean(axis=0, dtype=float)

        def rows(vectors: Sequence[tuple[str, np.ndarray]]) -> ridge.Rows:
            values = np.array([vector for _, vector in vectors], float).reshape(-1, frontend.size)
            return ridge.Rows(values, np.array([group_of.get(name, -1) for name, _ in vectors]))

        by_score = all(song.score is not None for song in songs)
        return ridge.Sample(
            ridge.Layout(frontend.measures, 2 * frontend.width),
            rows([(song.recording.digest, mean_of(self.vectors[song.recording.digest])) for song in songs]),
            np.array([song.score if by_score else WEIGHTS[CLASSES.index(str(song.label))] for song in songs]),
            rows([(name, mean_of(path)) for name, path in self.pairs.items()]),
            rows([(name, vector) for name, path in self.copies.items() for vector in mapped(path)]),
        )

    def _rater(self, sample: ridge.Sample, songs: Sequence[Song]) -> tuple[LinearRater, ridge.Setting]:
        """Its thresholds give each class the share that it has among `songs`, the sample's own."""
        keys, frontend = self.keys, self.model.frontend
        depths = dict.fromkeys(min(depth, frontend.layers) for depth in keys.depths)
        grid = itertools.product(
            depths, keys.tuning_weights, keys.pair_weights, [keys.invariance_weight], keys.penalties
        )
        setting, weights, bias, error = ridge.fit(sample, [ridge.Setting(*values) for values in grid], keys.max_gain)
        below = [np.mean([str(song.label) in classes for song in songs]) for classes in ("I", "MI")]
        edges = np.quantile(sample.ratings, np.add.outer(below, np.array([-0.5, 0.5]) / len(songs)).clip(0, 1))
        spread = max(error, 1e-6) * 3**0.5 / np.pi  # of the logistic distribution that has this deviation
        state = {"weight": weights[None], "bias": [bias], "thresholds": edges.mean(axis=1), "spread": spread}
        rater = LinearRater(len(weights))
        rater.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        return rater, setting

    def _assess(self, rater: LinearRater, song: Song) -> Assessment:
        vectors = np.array(mapped(self.vectors[song.recording.digest])[:, : rater.in_features])
        return self.model.decoder(rater.probabilities(vectors), np.zeros(len(vectors)), song.recording.duration)

    def train(self, run: Run) -> None:
        facts: dict[str, Any] = {
            "device": device_name(pick_device(self.keys.device)),
            "precision": "fp32",
            "seconds_per_epoch": None,
        }
        self.tested: list[tuple[Song, Assessment]] = []
        if self.learns:
            started, sample, songs = time.perf_counter(), self.sample(), self.songs["train"]
            for groups in [] if self.songs["test"] else sample.folds(self.keys.folds):
                held = np.isin(sample.songs.groups, groups)
                rater, _ = self._rater(sample.without(groups), list(itertools.compress(songs, ~held)))
                self.cross_validated = True
                self.tested += [(song, self._assess(rater, song)) for song in itertools.compress(songs, held)]
            self.model.network, setting = self._rater(sample, songs)
            whole = self.model.frontend
            self.model.frontend = type(whole)(whole.width, setting.depth, whole.mels)
            self.model.frontend.load_state_dict(whole.state_dict(), strict=False)  # less the layers that go unused
            facts["chosen"] = setting._asdict()
            facts["seconds_per_epoch"] = time.perf_counter() - started
        self.facts |= facts | dict.fromkeys(("epochs", "best_epoch"), self.keys.number_of_epochs)

    def assessed(self, brain: None) -> list[tuple[Song, Assessment]]:
        own = [(song, self._assess(self.model.network, song)) for song in self.songs["test"]]
        return sorted(self.tested + own, key=lambda pair: pair[0].id)

    def provenance(self) -> dict[str, Any]:
        encoder = Path(self.keys.speech_encoder).name if self.learns else self.parent.get("speech_encoder", "Whisper")
        return super().provenance() | {"speech_encoder": encoder}

    def data_facts(self) -> dict[str, Any]:
        nested = f"{self.keys.folds}-fold nested cross-validation" * bool(self.tested)
        return super().data_facts() | {"tested_by": nested or "a test set"}
