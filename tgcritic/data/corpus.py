"""What every quality corpus becomes: rated songs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from singlab.cache import Cache, Recording
from singlab.corpora import read_each
from singlab.errors import InputError, Problems
from singlab.splits import SPLITS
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

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return f"singer {self.singer.casefold()}" if self.singer else f"audio {self.recording.digest}"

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
                return [Song.rated(rating, self.cache.recording(folder / rating.path))]
            except InputError as error:
                raise InputError(f"{rating.place}: {error}") from None

        return read_each(read, ratings, self.problems)


def statistics_table(songs: Sequence[Song]) -> list[list[str]]:
    """The TG-Critic paper's Table 1: songs by split, class and gender."""
    rows = [["Split", "Total", *CLASSES, "Male", "Female", "Singers", "Hours"]]
    for name, some in [*((split, [s for s in songs if s.split == split]) for split in SPLITS), ("total", songs)]:
        counts = [len(some), *(sum(s.label == label for s in some) for label in CLASSES)]
        counts += [sum(s.gender == gender for s in some) for gender in ("male", "female")]
        hours = sum(song.recording.duration for song in some) / 3600
        rows.append([name, *map(str, counts), str(len({s.singer for s in some} - {""}) or "-"), f"{hours:.2f}"])
    return rows
