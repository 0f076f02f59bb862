"""A folder with a ratings CSV, the YJ-16K layout, and unrated folders of singers."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

from singlab.errors import Problems
from singlab.io.audio import find_audio
from singlab.io.files import name_key
from singlab.io.sheets import SHEET_SUFFIXES
from singlab.training.splits import UNUSED
from tgcritic.data.corpus import PAPER_PROTOCOL, Corpus, Reading
from tgcritic.data.ratings import Rating, read_ratings

logger = logging.getLogger(__name__)

RATINGS, METADATA, EXPERTS = "ratings.csv", "metadata.csv", "experts.csv"


def _named(folder: Path, name: str) -> Path | None:
    """The file of that name in any case, or else the workbook of its stem."""
    files = {path.name.casefold(): path for path in sorted(folder.iterdir(), reverse=True)}
    found = [files[own] for suffix in SHEET_SUFFIXES if (own := Path(name).stem + suffix) in files]
    if len(found) > 1:
        logger.warning("Reading %s, and not %s", found[0], found[1].name)
    return found[0] if found else None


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
        metadata_path, experts_path = _named(folder, METADATA), _named(folder, EXPERTS)
        if metadata_path is None or experts_path is None:
            return None
        ratings = _named(folder, RATINGS)
        metadata = {row.path: row for row in read_ratings(metadata_path, problems, rated=False)}
        experts = _described(experts_path, metadata, problems)
        return cls(f"{folder.resolve().name} (YJ-16K layout)", metadata_path, metadata, experts, ratings)


def _described(path: Path, metadata: Mapping[str, Rating], problems: Problems) -> list[Rating]:
    rows, by_name = [], {normalize("NFC", name): facts for name, facts in metadata.items()}
    for row in read_ratings(path, problems):
        if (facts := by_name.get(normalize("NFC", row.path))) is None:
            problems.add(f"{row.place}: {row.garbled or f'{row.path} is not in {METADATA}'}")
        else:
            singer, gender = row.singer or facts.singer, row.gender or facts.gender
            rows.append(replace(row, path=facts.path, singer=singer, gender=gender))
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
    singers = {name_key(row.singer) for row in ratings if row.split == "test"} - {""}
    if shared := sum(name_key(row.singer) in singers for row in others):
        logger.info("%d songs are left out of training, as their singers are in the test set", shared)
    ratings += [replace(row, split=UNUSED) if name_key(row.singer) in singers else row for row in others]
    note = PAPER_PROTOCOL if any(row.protocol == "paper" for row in rows) else ""
    return Corpus(layout.name, tuple(reading.songs(folder, ratings)), note)


def read_singer_folders(folder: Path, reading: Reading) -> Corpus | None:
    """`<singer>/<song>.wav` with no ratings, which is enough to train a timbre encoder."""
    paths = [path.relative_to(folder) for path in find_audio(folder)]
    rows = [Rating(str(folder), path.as_posix(), singer=path.parts[0]) for path in paths if len(path.parts) > 1]
    return Corpus(folder.resolve().name, tuple(reading.songs(folder, rows))) if rows else None
