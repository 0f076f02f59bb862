"""What the quality recipes share: a corpus of songs divided by singer, and a test against their ratings."""

import logging
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from singlab.analysis.contours import contours_of
from singlab.code import code_digest
from singlab.io.cache import Recording, mapped
from singlab.io.delimited import format_table
from singlab.io.files import read_json, write_json, write_text
from singlab.io.text_table import aligned
from singlab.metrics.bootstrap import Resampled, count_units, follow
from singlab.metrics.ratings import Verdicts
from singlab.parallel import parallel_map
from singlab.tables.figures import Description
from singlab.training.recipe import Recipe
from singlab.training.run import TALLIES, Run
from singlab.training.settings import Settings
from singlab.training.splits import WITH_COPIES
from tgcritic.aspects import Norms, measure_song
from tgcritic.assessment import CLASSES, Assessment
from tgcritic.data.corpus import Song, statistics_table
from tgcritic.data.dataset import Dataset, load_corpus, make_dataset, with_voices
from tgcritic.evaluation import HEADER, describe_scores, prediction_row, rated_scores, verdicts

logger = logging.getLogger(__name__)

NORM_SONGS = 500  # of a larger training set, so many are measured


class SongRecipe(Recipe):
    version_1_keys = {"group_voices": False, "find_copies": False}

    def __init__(self, settings: Settings, dataset: Dataset | None = None) -> None:
        """A recipe that runs within another is given its `dataset`."""
        super().__init__(settings)
        self.dataset = dataset or self.load_dataset()
        self.corpus = self.dataset.name
        self.title = f"{settings.path.stem} on {self.corpus}"

    def load_dataset(self) -> Dataset:
        return make_dataset(self.keys, with_voices(self.keys, load_corpus(self.keys)), self.parent.get("seen", {}))

    def make_features(self) -> None:
        logger.info("%s\n%s", self.title, aligned(statistics_table(self.dataset.songs)))

    def provenance(self) -> dict[str, Any]:
        return {"seen": self.parent.get("seen", {}) | self.dataset.seen()}

    @classmethod
    def describe_corpus(cls, settings: Settings) -> Description:
        recipe = cls(settings)
        return Description(recipe.corpus, statistics_table(recipe.dataset.songs))


class RatingRecipe(SongRecipe):
    """One whose model is tested against the songs' ratings."""

    thresholds: list[float] | None  # that cut scores into classes
    left_out: list[str]  # songs with too little singing
    cross_validated = False  # whether the test pools folds

    @abstractmethod
    def assessed(self, brain: Any) -> list[tuple[Song, Assessment]]:
        """The test songs, each with what the model makes of it."""

    def test(self, run: Run, brain: Any) -> dict[str, Any]:
        rows = verdicts(pairs := self.assessed(brain))
        write_text(run.folder / "splits.csv", self.dataset.splits_csv())
        write_text(run.folder / "predictions.csv", format_table([HEADER, *(prediction_row(s.id, a) for s, a in pairs)]))
        stored = np.where(np.isnan(rows.rows), None, rows.rows).tolist()  # type: ignore[call-overload]
        ids, singers = [song.id for song, _ in pairs], [song.group for song, _ in pairs]
        tallies = {"ids": ids, "units": singers, "rows": stored, "cross_validated": self.cross_validated}
        write_json(run.folder / TALLIES, tallies, indent=None)
        scores = rated_scores(pairs, singers, self.cross_validated)
        return self.data_facts() | {"too_little_singing": self.left_out, "test": scores}

    def data_facts(self) -> dict[str, Any]:
        return {
            "corpus_note": self.dataset.note,
            "split": "; ".join(filter(None, [self.dataset.protocol, "" if self.keys.find_copies else WITH_COPIES])),
            "score_thresholds": self.thresholds,
        }

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | self.data_facts() | {"norms": self.norms()}

    def norms(self) -> dict[str, Any] | None:
        """The training songs' intonation, steadiness, vibrato and tone, among which a `Critic` ranks a recording's."""
        recordings = [song.recording for song in self.dataset.part("train") if song.id not in self.left_out]
        if not self.keys.number_of_epochs:
            return self.parent.get("norms")
        key = ["aspects", code_digest([measure_song])]

        def measured(recording: Recording) -> np.ndarray:
            return np.array(mapped(self.cache.features(recording, key, lambda a: [measure_song(contours_of(a))])))

        some = sorted(recordings, key=lambda recording: recording.digest)[:NORM_SONGS]
        return Norms.of(parallel_map(measured, some, "measures")).model_dump()

    @classmethod
    def resampled(cls, folder: Path, path: str) -> Resampled | None:
        if not path.startswith("test."):
            return None
        stored = read_json(folder / TALLIES)
        rows, steps = Verdicts(CLASSES, np.array(stored["rows"], float)), path.split(".")[1:]
        support = count_units(stored["units"], rows.counted(steps))
        folds = stored["cross_validated"] and steps == ["pearson"]
        return Resampled(stored["ids"], stored["units"], support, lambda i: follow(rows[i].scores(), steps), folds)

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        trained = f"; trained on {', then '.join(results['pretrained_on'])}" if results["pretrained_on"] else ""
        skipped = f"; {n} songs hold too little singing" if (n := len(results["too_little_singing"])) else ""
        corpus = results["corpus"] + (f" ({note})" if (note := results["corpus_note"]) else "")
        how = [
            f"; {key.replace('_', ' ')}: {results[key]}" for key in ("timbre_encoder", "tested_by") if results.get(key)
        ]
        split = f"Split: {results['split']}\n" if results.get("split") else ""
        return f"Corpus: {corpus}{trained}{''.join(how)}{skipped}\n{split}{describe_scores(results['test'])}"
