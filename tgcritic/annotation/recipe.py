"""The recipe of iterative automatic annotation (section 2.3): forests label, a critic learns, its curves feed back."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from singlab.errors import InputError, Problems
from singlab.io.corpora import corpus_name, settle
from singlab.io.delimited import format_table
from singlab.io.files import digest, read_json, read_text, write_json, write_text
from singlab.io.text_table import aligned, fraction
from singlab.training import distributed
from singlab.training.run import SETTINGS, Run
from singlab.training.splits import UNUSED, shuffled
from tgcritic.annotation.forests import curve_statistics, decide, forest_votes, select
from tgcritic.assessment import CLASSES
from tgcritic.brains import CriticBrain
from tgcritic.data.corpus import PAPER_PROTOCOL, Corpus, Reading, Song, originals, with_copies_joined
from tgcritic.data.dataset import Dataset, corpus_folder, with_classes, with_voices
from tgcritic.data.folders import EXPERTS, METADATA, RATINGS, Layout
from tgcritic.data.metadata import read_numbers
from tgcritic.data.ratings import read_ratings
from tgcritic.training import FIRST_STEP_FACTS, CriticKeys, CriticRecipe

logger = logging.getLogger(__name__)

CURVES = "curves.json"
TRAINING_FACTS = (*FIRST_STEP_FACTS, "device", "precision", "selected_by", "first_step")

Curves = dict[str, list[float]]  # by song, the statistics of its evaluation curve


class AnnotationKeys(CriticKeys):
    unhashed = CriticKeys.unhashed - {"number_of_epochs"}  # more epochs would change the later rounds' labels

    protocol: Literal["leak_free", "paper"]
    held_out_share: float = Field(gt=0, lt=1)
    rounds: int = Field(ge=1, le=100)
    selected_share: float = Field(gt=0, le=1)
    valid_share: float = Field(gt=0, lt=1)
    curve_folds: int = Field(ge=2, le=100)
    trees: int = Field(ge=1, le=10_000)

    @model_validator(mode="after")
    def _own_splits(self) -> Self:
        if given := [key for key in ("pretrained", "splits", "folds", "ratings_file") if getattr(self, key)]:
            raise ValueError(f"{given[0]} does not apply to annotation, which draws its own splits and labels")
        return self


class AnnotationRecipe(CriticRecipe):
    """Its dataset holds the test songs and the unlabelled pool. The teachers, who train the forests, stand apart."""

    Keys = AnnotationKeys
    scoring_keys = frozenset()

    def load_dataset(self) -> Dataset:
        keys, folder, reading = self.keys, corpus_folder(self.keys), Reading(self.cache, Problems())
        if (layout := Layout.of(folder, reading.problems)) is None:
            raise InputError(f"{folder}: annotation needs the YJ-16K layout, with {METADATA} and {EXPERTS}")
        rated = {row.path for row in layout.experts}
        unrated = [replace(row, label=None, score=None) for row in layout.metadata.values() if row.path not in rated]
        read = sorted(reading.songs(folder, layout.experts + unrated), key=lambda song: song.id)
        songs = with_voices(keys, Corpus("", tuple(with_copies_joined(read, keys))), folds=True).songs
        experts, pool = [s for s in songs if s.id in rated], [s for s in songs if s.id not in rated]
        original = dict(zip((song.id for song in songs), originals(songs, keys), strict=True))
        # For the report alone: in the synthetic corpus this file is the hidden truth.
        self.truth = {row.path: row.label for row in read_ratings(layout.ratings, Problems())} if layout.ratings else {}
        settle(reading.problems, folder, keys.skip_bad_files)
        self.rounds: dict[str, Any] = {}
        self.numbers = read_numbers(layout.metadata_path)
        self.inputs["metadata"] = digest([{name: row.tolist() for name, row in self.numbers.items()}, self.truth])

        held = self._share(experts, keys.held_out_share if keys.protocol == "leak_free" else 1)
        test = [replace(song, split="test") for song in experts if song.group in held]
        teachers = [song for song in experts if song.group not in held]
        self.teachers = [replace(s, split="train") for s in (teachers if keys.protocol == "leak_free" else experts)]
        copies = {original[song.id] for song in experts}
        pool = [song for song in pool if song.group not in held and original[song.id] not in copies]
        pool = list({original[song.id]: song for song in pool}.values())
        valid = self._share(pool, keys.valid_share)
        pool = [replace(song, split="valid" if song.group in valid else "train") for song in pool]
        name = corpus_name(layout.name, (song.recording.path for song in experts + pool))
        return Dataset(name, test + pool, PAPER_PROTOCOL if keys.protocol == "paper" else "")

    def _groups(self, songs: Sequence[Song], purpose: str) -> list[str]:
        """Singers in an order that owes nothing to any label."""
        return shuffled((song.group for song in songs), self.keys.split_seed, purpose)

    def _share(self, songs: Sequence[Song], share: float) -> set[str]:
        groups = self._groups(songs, "split")
        return set(groups[: max(round(share * len(groups)), 1)])

    def classed(self) -> tuple[Dataset, list[float] | None]:
        experts = Dataset(self.corpus, self.teachers + self.dataset.part("test"))
        experts, thresholds = with_classes(experts, self.keys.score_thresholds)
        self.teachers = experts.part("train")
        self.inputs["teachers"] = Dataset("", self.teachers).digest
        return replace(self.dataset, songs=experts.part("test") + self.dataset.part("train", "valid")), thresholds

    def encoder_dataset(self) -> Dataset:
        return replace(self.dataset, songs=[replace(s, label=None, score=None) for s in self.dataset.songs])

    @property
    def trainings(self) -> int:
        return self.keys.rounds + (self.keys.rounds - 1) * self.keys.curve_folds

    def check_run(self, run: Run) -> None:
        if (run.folder / RATINGS).exists() and not (run.folder / SETTINGS).exists():
            raise InputError(f"{run.folder}: not a run folder, and annotation would replace its {RATINGS}")
        super().check_run(run)

    def make_features(self) -> None:
        songs = self.dataset.songs + self.teachers
        self.sung = {example.song.id: example for example in self.examples_of(songs)}
        self.left_out = sorted({song.id for song in songs} - self.sung.keys())
        self.pool = [song for song in self.dataset.part("train", "valid") if song.id in self.sung]
        self.teachers = [song for song in self.teachers if song.id in self.sung]
        if absent := set(CLASSES) - {song.label for song in self.teachers}:
            raise InputError(f"{self.corpus}: no song of class {min(absent)} is left in {EXPERTS} for the forests")
        counts = len(self.pool), len(self.teachers), len(self.dataset.part("test"))
        logger.info("%s\n%d songs to label; %d experts' songs train the forests, and %d test", self.title, *counts)

    def train(self, run: Run) -> CriticBrain:
        curves: Curves = {}
        for number in range(1, self.keys.rounds + 1):
            labelled = self.annotate(run, number, curves)
            self.train_critic(run, number, labelled)
            if number < self.keys.rounds:
                curves = self.draw_curves(run, number, labelled)
        return self.last_brain(run)

    def annotate(self, run: Run, number: int, curves: Curves) -> list[Song]:
        """The pool as the forests label it in this round. All but the surest songs have the split `unused`."""
        logger.info("Round %d of %d", number, self.keys.rounds)
        distributed.on_main(partial(self._annotate, curves, path := run.folder / f"round_{number}" / RATINGS))
        problems = Problems()
        given = {row.path: row for row in read_ratings(path, problems)}
        problems.raise_any()
        return [replace(song, label=given[song.id].label, split=given[song.id].split) for song in self.pool]

    def train_critic(self, run: Run, number: int, labelled: Sequence[Song]) -> None:
        """Trains and tests a fresh critic on the selected songs, in the round's folder."""
        selected = [song for song in labelled if song.split != UNUSED]
        self.critic, own = self._critic(selected, run.part(f"round_{number}"))
        self.critic.complete(own)
        results = read_json(own.results_file)
        self.facts |= {key: results[key] for key in TRAINING_FACTS if key in results}
        self.rounds[str(number)] = {
            "selected": len(selected),
            "label_accuracy": self._agreement(selected),
            "label_accuracy_of_all": self._agreement(labelled),
            **{name: results["test"][name] for name in ("accuracy", "accuracy_interval")},
        }

    def last_brain(self, run: Run) -> CriticBrain:
        """Takes the last round's labels and critic for the run's own."""
        folder = run.folder / f"round_{self.keys.rounds}"
        distributed.on_main(lambda: write_text(run.folder / RATINGS, read_text(folder / RATINGS)))
        self.model.load_state_dict(type(self.model).load(folder).state_dict())
        brain = self.brain_for(run, self.modules(), self.title)
        brain.has_best_weights = True
        return brain

    def _annotate(self, curves: Mapping[str, Sequence[float]], path: Path) -> None:
        """Writes a round's ratings once. They list the teachers as unused, so that no later run tests on them."""
        if path.is_file():
            return

        def inputs(songs: Sequence[Song]) -> np.ndarray:
            return np.array([[*self.numbers[song.id], *curves.get(song.id, ())] for song in songs])

        keys, taught = self.keys, np.array([CLASSES.index(str(song.label)) for song in self.teachers])
        votes = forest_votes(inputs(self.teachers), taught, inputs(self.pool), keys.trees, keys.seed)
        (classes, confidences), splits = decide(*votes), np.array([song.split for song in self.pool])
        chosen = np.zeros(len(splits), bool)
        for own in (splits == split for split in set(splits)):
            chosen[own] = select(classes[own], confidences[own], keys.selected_share)
        if absent := set(CLASSES) - {CLASSES[index] for index in classes[splits == "train"]}:
            raise InputError(f"{self.corpus}: the forests label no song {min(absent)}; {METADATA} tells too little")
        rows: list[Sequence[object]] = [("path", "label", "confidence", "split", "protocol")]
        for song, index, confidence, used in zip(self.pool, classes, confidences.round(4), chosen, strict=True):
            rows.append((song.id, CLASSES[index], confidence, song.split if used else UNUSED, keys.protocol))
        if keys.protocol == "leak_free":
            rows += [(song.id, song.label, None, UNUSED, keys.protocol) for song in self.teachers]
        write_text(path, format_table(rows))

    def _agreement(self, songs: Sequence[Song]) -> float | None:
        hits = [song.label == self.truth[song.id] for song in songs if self.truth.get(song.id)]
        return mean(map(float, hits)) if hits else None

    def _critic(self, songs: Sequence[Song], part: Run) -> tuple[CriticRecipe, Run]:
        """A fresh critic for these training songs, and its run."""
        dataset = replace(self.dataset, songs=[*songs, *self.dataset.part("test")])
        critic = CriticRecipe(self.settings, dataset, self.encoder)
        own = critic.plan()
        critic.folder = part.folder
        return critic, replace(part, identity=own.identity, code=own.code)

    def draw_curves(self, run: Run, number: int, labelled: Sequence[Song]) -> Curves:
        """Each song's curve, from a critic that never trained or validated on its singer."""
        selected = [song for song in labelled if song.split != UNUSED]
        songs, count = self.pool + self.teachers, self.keys.curve_folds
        curves: Curves = {}
        # Dealt out split by split, so that every fold's critic has songs to train and to validate on.
        parts = [[song for song in selected if song.split == split] for split in ("valid", "train")] + [songs]
        order = dict.fromkeys(group for part in parts for group in self._groups(part, "fold"))
        fold_of = {group: place % count for place, group in enumerate(order)}
        for fold in range(count):
            part = run.part(f"round_{number}/fold_{fold}")
            if not distributed.on_main((path := part.folder / CURVES).is_file):
                critic, part = self._critic([song for song in selected if fold_of[song.group] != fold], part)
                with part.claim():
                    critic.prepare()
                    if brain := critic.train(part):
                        brain.log.close()
                    assess, own = critic.model.eval().assess, [s.id for s in songs if fold_of[s.group] == fold]
                    found = [
                        (name, assess(self.sung[name].features()))
                        for name in own[distributed.rank() :: distributed.size()]
                    ]
                    statistics = distributed.gathered(
                        [(name, curve_statistics(assessment)) for name, assessment in found]
                    )
                    distributed.on_main(partial(write_json, path, dict(statistics), None))
            curves |= read_json(path)
        return curves

    def test(self, run: Run, brain: CriticBrain) -> dict[str, Any]:
        self.dataset = self.critic.dataset
        self.examples = {"test": [self.sung[s.id] for s in self.dataset.part("test") if s.id in self.sung]}
        last = self.rounds[str(self.keys.rounds)]["label_accuracy"]
        return super().test(run, brain) | {
            "protocol": self.keys.protocol,
            "rounds": self.rounds,
            "label_accuracy": last,
        }

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        rows = [["Round", "Songs selected", f"Agreement with {RATINGS}", "Test accuracy"]]
        for number, own in results["rounds"].items():
            rows.append([number, str(own["selected"]), fraction(own["label_accuracy"]), fraction(own["accuracy"])])
        return f"{aligned(rows)}\n\n{super().summary(results)}"
