"""What every quality corpus becomes: rated songs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from singlab.errors import InputError, Problems
from singlab.io.cache import Cache, Recording
from singlab.io.corpora import log_faults, read_each
from singlab.io.files import name_key, on_disk
from singlab.io.fingerprints import Fingerprints
from singlab.training.keys import CorpusKeys
from singlab.training.splits import SPLITS
from tgcritic.assessment import CLASSES
from tgcritic.data.ratings import Rating

PAPER_PROTOCOL = "the paper's protocol: the test labels also trained the forests"


@dataclass(frozen=True)
class Song:
    id: str  # as its ratings file names it
    recording: Recording
    label: str | None = None
    score: float | None = None
    singer: str = ""  # empty if unknown
    gender: str = ""
    split: str = ""  # empty until drawn, unless the corpus fixes it
    kin: str = ""  # its group, if that is wider than its singer: like voices, or the singers who share a copy

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return self.kin or (f"singer {name_key(self.singer)}" if self.singer else f"audio {self.recording.digest}")

    @classmethod
    def rated(cls, rating: Rating, recording: Recording) -> "Song":
        return cls(rating.path, recording, rating.label, rating.score, rating.singer, rating.gender, rating.split)


@dataclass(frozen=True)
class Corpus:
    name: str
    songs: tuple[Song, ...]
    note: str = ""  # what must be said beside any score on it


@dataclass(frozen=True)
class Reading:
    """What a corpus reader works with. It reports faults to `problems` and goes on."""

    cache: Cache
    problems: Problems
    sheets_folder: Path | None = None
    ratings_file: Path | None = None  # in place of the folder's own

    def songs(self, folder: Path, ratings: Sequence[Rating]) -> list[Song]:
        """Checks the audio that each rating names, relative to `folder`."""

        def read(rating: Rating) -> list[Song]:
            try:
                return [Song.rated(rating, self.cache.recording(on_disk(folder / rating.path)))]
            except InputError as error:
                raise InputError(f"{rating.place}: {rating.garbled or error}") from None

        songs = read_each(read, ratings, self.problems)
        log_faults(song.recording for song in songs)
        return songs


def originals(songs: Sequence[Song], keys: CorpusKeys) -> list[str]:
    """For each song, a name that it shares with its copies alone; without `find_copies`, with identical files."""
    known = Fingerprints()
    return [known.original(s.recording.fingerprint) if keys.find_copies else s.recording.digest for s in songs]


def with_copies_joined(songs: Sequence[Song], keys: CorpusKeys) -> list[Song]:
    """Makes one group of the groups that hold copies of one recording."""
    groups = DisjointSet(song.group for song in songs)
    first_with: dict[str, str] = {}
    for song, original in zip(songs, originals(songs, keys), strict=True):
        groups.merge(song.group, first_with.setdefault(original, song.group))
    names = {group: min(joined) for joined in groups.subsets() if len(joined) > 1 for group in joined}
    return [replace(song, kin=names.get(song.group, song.kin)) for song in songs]


def statistics_table(songs: Sequence[Song]) -> list[list[str]]:
    """The TG-Critic paper's Table 1: songs by split, class and gender."""
    rows = [["Split", "Total", *CLASSES, "Male", "Female", "Singers", "Hours"]]
    for name, some in [*((split, [s for s in songs if s.split == split]) for split in SPLITS), ("total", songs)]:
        counts = [len(some), *(sum(s.label == label for s in some) for label in CLASSES)]
        counts += [sum(s.gender == gender for s in some) for gender in ("male", "female")]
        hours = sum(song.recording.duration for song in some) / 3600
        rows.append([name, *map(str, counts), str(len({s.singer for s in some} - {""}) or "-"), f"{hours:.2f}"])
    return rows
