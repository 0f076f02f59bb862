"""From `data_folder` to checked songs, each with its split and class."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from singlab.errors import InputError, Problems
from singlab.io.cache import Cache
from singlab.io.corpora import Readers, corpus_name, require_folder
from singlab.io.delimited import format_table
from singlab.io.files import digest, name_key
from singlab.training.keys import CorpusKeys
from singlab.training.splits import SPLITS, UNUSED, Item, Seen, divide
from tgcritic.data.corpus import Corpus, Reading, Song, originals, with_copies_joined
from tgcritic.data.folders import read_rated_folder, read_singer_folders, read_yj16k
from tgcritic.data.public import read_nus48e, read_pesnq
from tgcritic.data.ratings import class_of
from tgcritic.data.voices import like_voices

logger = logging.getLogger(__name__)

READERS = Readers([read_yj16k, read_rated_folder, read_pesnq, read_nus48e, read_singer_folders])
register_corpus = READERS.register
VOICE = "voice "  # starts the name of a group of like voices


class SongKeys(CorpusKeys):
    unhashed = CorpusKeys.unhashed | {"group_voices"}  # the hash of the songs and their groups stands in

    sheets_folder: Path | None = None
    ratings_file: Path | None = None
    group_voices: bool = True  # where no singers are named


@dataclass(frozen=True)
class Dataset:
    name: str
    songs: list[Song]
    note: str = ""

    def part(self, *splits: str) -> list[Song]:
        return [song for song in self.songs if song.split in splits]

    @property
    def digest(self) -> str:
        return digest([(s.id, s.recording.digest, s.label, s.score, s.singer or s.kin, s.split) for s in self.songs])

    @property
    def protocol(self) -> str:
        """What the split keeps apart, where that is not simply the singers."""
        if not (unnamed := [song for song in self.songs if not song.singer]):
            return ""
        lack = "no singers are named" if len(unnamed) == len(self.songs) else f"{len(unnamed)} songs name no singer"
        if voices := {song.kin for song in unnamed if song.kin.startswith(VOICE)}:
            return f"{lack}, so like voices are kept together, in {len(voices)} groups"
        return f"{lack}, so one may be both trained and tested on"

    def splits_csv(self) -> str:
        return format_table([("id", "singer", "split"), *((s.id, s.singer, s.split) for s in self.songs)])

    def seen(self) -> dict[str, str]:
        """Splits by audio, with no names, for a later run to keep."""
        return {song.recording.fingerprint: song.split for song in self.songs if song.split != UNUSED}

    def require(self, splits: Sequence[str]) -> None:
        for split in (split for split in splits if not self.part(split)):
            if self.part("test") == self.songs:
                raise InputError(f"{self.name} is for testing only: pass --pretrained=RUN/model --number_of_epochs=0")
            raise InputError(f"{self.name}: the {split} set is empty. A split needs at least 3 singers or songs.")


def corpus_folder(keys: SongKeys) -> Path:
    if (folder := keys.data_folder) is None:
        from tgcritic.data.synthetic.corpus import synthetic_folder  # slow to import, and real corpora never need it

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
    songs = tuple(with_copies_joined(sorted(corpus.songs, key=lambda song: song.id), keys))
    return Corpus(corpus_name(corpus.name, (song.recording.path for song in songs)), songs, corpus.note)


def with_voices(keys: SongKeys, corpus: Corpus, folds: bool = False) -> Corpus:
    """Groups like voices among the songs that name no singer. With `folds`, even training songs will be divided."""
    fixed = ("test", UNUSED) if folds else (*SPLITS, UNUSED)
    unnamed = [song for song in corpus.songs if not song.singer and song.split not in fixed]
    if not unnamed or not keys.group_voices:
        return corpus
    groups = like_voices([song.recording for song in unnamed], Cache(keys.cache_folder))
    voices = {song.id: f"{VOICE}{group}" for song, group in zip(unnamed, groups, strict=True)}
    songs = [replace(song, kin=voices.get(song.id, "")) for song in corpus.songs]
    return replace(corpus, songs=tuple(with_copies_joined(songs, keys)))


def make_dataset(keys: SongKeys, corpus: Corpus, seen: Mapping[str, str]) -> Dataset:
    """A singer or a group of like voices stays on one side, and so do copies. Splits that the corpus gives are kept.

    `seen` is `Dataset.seen` of the model that the run starts from, if any.
    """
    earlier = Seen(seen)
    kept = {song.id: split for song in corpus.songs if (split := earlier.split_of(song.recording))}
    songs = _with_splits(keys, corpus.name, corpus.songs, kept)
    if "test" in kept.values() and not any(song.split == "test" for song in songs):
        # The model was trained with no such groups, and has heard each of them. Its own test songs remain.
        songs = _with_splits(
            keys, corpus.name, with_copies_joined([replace(song, kin="") for song in corpus.songs], keys), kept
        )

    sides: dict[str, Song] = {}
    for song, original in zip(songs, originals(songs, keys), strict=True):
        names = [original, *[name_key(song.singer)] * bool(song.singer)] if song.split != UNUSED else []
        for name in names:
            if (other := sides.setdefault(name, song)).split != song.split:
                what = f"its copy {other.id}" if name == original else f"the singer {song.singer}"
                raise InputError(f"{corpus.name}: {song.id} is in {song.split}, but {what} is in another split too")
    return Dataset(corpus.name, songs, corpus.note)


def _with_splits(keys: SongKeys, corpus: str, songs: Sequence[Song], kept: Mapping[str, str]) -> list[Song]:
    """Singers are drawn class by class. Groups of like voices are too few for that."""
    items = [
        Item(s.id, s.group, "" if s.group.startswith(VOICE) else s.label or "", kept.get(s.id), s.split) for s in songs
    ]
    splits = divide(keys, items, corpus)
    return [replace(song, split=splits[song.id]) for song in songs]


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
