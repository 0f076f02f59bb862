"""A folder with a ratings CSV, the YJ-16K layout, and unrated folders of singers."""

import logging
from dataclasses import replace
from pathlib import Path

from singlab.audio import AUDIO_SUFFIXES
from singlab.files import find_files
from singlab.splits import UNUSED
from tgcritic.data.corpus import Corpus, Reading
from tgcritic.data.ratings import Rating, read_ratings

logger = logging.getLogger(__name__)

RATINGS, METADATA, EXPERTS = "ratings.csv", "metadata.csv", "experts.csv"


def _named(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.casefold() == name), None)


def read_rated_folder(folder: Path, reading: Reading) -> Corpus | None:
    if (path := _named(folder, RATINGS)) is None:
        return None
    return Corpus(folder.resolve().name, tuple(reading.songs(folder, read_ratings(path, reading.problems))))


def read_yj16k(folder: Path, reading: Reading) -> Corpus | None:
    """Experts' labels are the test set and `ratings.csv` trains. Without that, the experts' are split."""
    metadata_path, experts_path, ratings_path = (_named(folder, name) for name in (METADATA, EXPERTS, RATINGS))
    if metadata_path is None or experts_path is None:
        return None
    metadata = {row.path: row for row in read_ratings(metadata_path, reading.problems, rated=False)}

    def described(path: Path) -> list[Rating]:
        rows = []
        for row in read_ratings(path, reading.problems):
            if (facts := metadata.get(row.path)) is None:
                reading.problems.add(f"{row.place}: {row.path} is not in {METADATA}")
            else:
                rows.append(replace(row, singer=row.singer or facts.singer, gender=row.gender or facts.gender))
        return rows

    ratings = described(experts_path)
    if ratings_path is not None:
        tested, singers = {row.path for row in ratings}, {row.singer for row in ratings} - {""}
        others = [row for row in described(ratings_path) if row.path not in tested]
        if shared := sum(row.singer in singers for row in others):
            logger.info("%d songs are left out of training, as their singers are in the test set", shared)
        ratings = [replace(row, split="test") for row in ratings]
        ratings += [replace(row, split=UNUSED) if row.singer in singers else row for row in others]
    return Corpus(f"{folder.resolve().name} (YJ-16K layout)", tuple(reading.songs(folder, ratings)))


def read_singer_folders(folder: Path, reading: Reading) -> Corpus | None:
    """`<singer>/<song>.wav` with no ratings, which is enough to train a timbre encoder."""
    paths = [path.relative_to(folder) for path in find_files(folder, AUDIO_SUFFIXES)]
    rows = [Rating(str(folder), path.as_posix(), singer=path.parts[0]) for path in paths if len(path.parts) > 1]
    return Corpus(folder.resolve().name, tuple(reading.songs(folder, rows))) if rows else None
