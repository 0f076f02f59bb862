"""From `data_folder` to checked songs, each with its split and class."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from singlab.cache import Cache
from singlab.corpora import Readers, corpus_name, require_folder
from singlab.delimited import format_table
from singlab.errors import InputError, Problems
from singlab.files import digest
from singlab.splits import UNUSED, draw_splits
from singlab.training.keys import CorpusKeys
from tgcritic.data.corpus import Corpus, Reading, Song
from tgcritic.data.folders import read_rated_folder, read_singer_folders, read_yj16k
from tgcritic.data.public import read_nus48e, read_pesnq
from tgcritic.data.ratings import class_of

logger = logging.getLogger(__name__)

READERS = Readers([read_yj16k, read_rated_folder, read_pesnq, read_nus48e, read_singer_folders])
register_corpus = READERS.register


class SongKeys(CorpusKeys):
    sheets_folder: Path | None = None
    ratings_file: Path | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    songs: list[Song]
    note: str = ""

    def part(self, *splits: str) -> list[Song]:
        return [song for song in self.songs if song.split in splits]

    @property
    def digest(self) -> str:
        return digest([(s.id, s.recording.digest, s.label, s.score, s.singer, s.split) for s in self.songs])

    def splits_csv(self) -> str:
        return format_table([("id", "singer", "split"), *((s.id, s.singer, s.split) for s in self.songs)])

    def seen(self) -> dict[str, str]:
        """Splits by audio, with no names, for a later run to keep."""
        return {song.recording.digest: song.split for song in self.songs if song.split != UNUSED}

    def require(self, splits: Sequence[str]) -> None:
        for split in (split for split in splits if not self.part(split)):
            if self.part("test") == self.songs:
                raise InputError(f"{self.name} is for testing only: pass --pretrained=RUN/model --number_of_epochs=0")
            raise InputError(f"{self.name}: the {split} set is empty. A split needs at least 3 singers or songs.")


def corpus_folder(keys: SongKeys) -> Path:
    if (folder := keys.data_folder) is None:
        from tgcritic.data.synthetic import synthetic_folder  # slow to import, and real corpora never need it

        folder = synthetic_folder(Cache(keys.cache_folder), keys.synthetic_seed, keys.synthetic_size)
    return require_folder(folder)


def load_corpus(keys: SongKeys) -> Corpus:
    """Reads and checks every file. One `InputError` lists all the faults."""
    folder, reading = (
        corpus_folder(keys),
        Reading(Cache(keys.cache_folder), Problems(), keys.sheets_folder, keys.ratings_file),
    )
    corpus = READERS.read(folder, reading, keys.skip_bad_files, "a ratings.csv, the YJ-16K layout, PESnQ-DS or NUS48E")
    if not corpus.songs:
        raise InputError(f"{folder}: holds no songs that can be read")
    songs = tuple(sorted(corpus.songs, key=lambda song: song.id))
    return Corpus(corpus_name(corpus.name, (song.recording.path for song in songs)), songs, corpus.note)


def divide(keys: SongKeys, corpus: Corpus, seen: Mapping[str, str]) -> Dataset:
    """A singer stays on one side, and so do copies of one file. Splits that the corpus gives are kept."""
    given = {} if keys.splits else {s.group: s.split for s in corpus.songs if s.split not in ("", UNUSED)}
    free = [s for s in corpus.songs if keys.splits or (not s.split and s.group not in given)]
    strata = {song.group: song.label or "" for song in reversed(free)}
    kept = {song.id: seen[song.recording.digest] for song in free if song.recording.digest in seen}
    drawn = draw_splits(keys, {song.id: (song.group, strata[song.group]) for song in free}, kept)
    if "test" in given.values():  # the corpus has its test set, so the share drawn for one trains
        drawn = {name: "train" if split == "test" else split for name, split in drawn.items()}
    songs = [replace(s, split=drawn.get(s.id) or s.split or given[s.group]) for s in corpus.songs]

    sides = defaultdict(set)
    for song in songs:
        for name in {song.group, f"audio {song.recording.digest}"} if song.split != UNUSED else ():
            sides[name].add(song.split)
            if len(sides[name]) > 1:
                what = f"the singer {song.singer}" if name.startswith("singer") else "a copy of the same audio"
                raise InputError(f"{corpus.name}: {song.id} is in {song.split}, but {what} is in another split too")
        if song.split == "test" and seen.get(song.recording.digest, "test") != "test":
            raise InputError(f"{corpus.name}: tests on {song.id}, which the pretrained model has learnt from")
    return Dataset(corpus.name, songs, corpus.note)


def with_classes(dataset: Dataset, thresholds: Sequence[float] | None) -> tuple[Dataset, list[float] | None]:
    """Gives a class to each song that has only a score. By default the training scores are cut into thirds."""
    if unrated := [song.id for song in dataset.songs if song.label is None and song.score is None]:
        raise InputError(f"{dataset.name}: {unrated[0]} has no rating. List the ratings in a ratings.csv.")
    if all(song.label for song in dataset.songs):
        return dataset, None
    if thresholds is None:
        if not (scores := [song.score for song in dataset.part("train") if song.score is not None]):
            raise InputError(f"{dataset.name}: no training scores show where the classes part; set score_thresholds")
        thresholds = np.quantile(scores, [1 / 3, 2 / 3]).round(6).tolist()
    songs = [s if s.label else replace(s, label=class_of(s.score or 0, thresholds)) for s in dataset.songs]
    return replace(dataset, songs=songs), list(thresholds)
