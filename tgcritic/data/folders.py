"""A folder with a ratings CSV, the YJ-16K layout, and unrated folders of singers."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from singlab.audio import AUDIO_SUFFIXES
from singlab.errors import Problems
from singlab.files import find_files
from singlab.splits import UNUSED
from tgcritic.data.corpus import PAPER_PROTOCOL, Corpus, Reading
from tgcritic.data.ratings import Rating, read_ratings

logger = logging.getLogger(__name__)

RATINGS, METADATA, EXPERTS = "ratings.csv", "metadata.csv", "experts.csv"


def _named(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.casefold() == name), None)


def read_rated_folder(folder: Path, reading: Reading) -> Corpus | None:
    if (path := reading.ratings_file or _named(folder, RATINGS)) is None:
        return None
    return Corpus(folder.resolve().name, tuple(reading.songs(folder, read_ratings(path, reading.problems))))


@dataclass(frozen=True)
class Layout:
    """A folder in the YJ-16K layout, before any audio is read."""

    name: str
    metadata_path: Path
    metadata: dict[str, Rating]
    experts: list[Rating]
    ratings: Path | None

    @classmethod
    def of(cls, folder: Path, problems: Problems) -> "Layout | None":
        metadata_path, experts_path, ratings = (_named(folder, name) for name in (METADATA, EXPERTS, RATINGS))
        if metadata_path is None or experts_path is None:
            return None
        metadata = {row.path: row for row in read_ratings(metadata_path, problems, rated=False)}
        experts = _described(experts_path, metadata, problems)
        return cls(f"{folder.resolve().name} (YJ-16K layout)", metadata_path, metadata, experts, ratings)


def _described(path: Path, metadata: Mapping[str, Rating], problems: Problems) -> list[Rating]:
    rows = []
    for row in read_ratings(path, problems):
        if (facts := metadata.get(row.path)) is None:
            problems.add(f"{row.place}: {row.path} is not in {METADATA}")
        else:
            rows.append(replace(row, singer=row.singer or facts.singer, gender=row.gender or facts.gender))
    return rows


def read_yj16k(folder: Path, reading: Reading) -> Corpus | None:
    """Experts' labels are the test set and `ratings.csv` trains. Without that, the experts' are split.

    An expert's song that `ratings.csv` lists as unused has taught the annotation, and is not tested on.
    """
    if (layout := Layout.of(folder, reading.problems)) is None:
        return None
    if (path := reading.ratings_file or layout.ratings) is None:
        return Corpus(layout.name, tuple(reading.songs(folder, layout.experts)))
    rows, expert = _described(path, layout.metadata, reading.problems), {row.path for row in layout.experts}
    unused, others = {row.path for row in rows if row.split == UNUSED}, [row for row in rows if row.path not in expert]
    ratings = [replace(row, split=UNUSED if row.path in unused else "test") for row in layout.experts]
    singers = {row.singer.casefold() for row in ratings if row.split == "test"} - {""}
    if shared := sum(row.singer.casefold() in singers for row in others):
        logger.info("%d songs are left out of training, as their singers are in the test set", shared)
    ratings += [replace(row, split=UNUSED) if row.singer.casefold() in singers else row for row in others]
    note = PAPER_PROTOCOL if any(row.protocol == "paper" for row in rows) else ""
    return Corpus(layout.name, tuple(reading.songs(folder, ratings)), note)


def read_singer_folders(folder: Path, reading: Reading) -> Corpus | None:
    """`<singer>/<song>.wav` with no ratings, which is enough to train a timbre encoder."""
    paths = [path.relative_to(folder) for path in find_files(folder, AUDIO_SUFFIXES)]
    rows = [Rating(str(folder), path.as_posix(), singer=path.parts[0]) for path in paths if len(path.parts) > 1]
    return Corpus(folder.resolve().name, tuple(reading.songs(folder, rows))) if rows else None
