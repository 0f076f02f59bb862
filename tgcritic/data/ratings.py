"""Ratings files: our own CSV, a critic's predictions, and the TG-Critic authors' sheets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from singlab.delimited import FORMULA_START, number, read_table
from singlab.errors import InputError, Problems
from singlab.files import read_text
from singlab.splits import SPLITS, UNUSED
from tgcritic.assessment import CLASSES, NAMES

COLUMNS = {
    "path": ("path", "file", "filename", "file name", "audio sample", "audio"),
    "label": ("label", "class"),
    "score": ("score", "subjective score", "rating"),
    "singer": ("singer", "singer id"),
    "gender": ("gender", "sex"),
    "split": ("split",),
    "protocol": ("protocol",),
}
LABELS = {text.casefold(): label for label, name in zip(CLASSES, NAMES, strict=True) for text in (label, name)}
SHEET_LABELS = dict(zip("012", CLASSES, strict=True))  # elsewhere, nobody can tell whether 0 is best or worst
GENDERS = {"m": "male", "male": "male", "f": "female", "female": "female"}
SPLIT_NAMES = {name: name for name in (*SPLITS, UNUSED)} | {"val": "valid", "validation": "valid", "dev": "valid"}


@dataclass(frozen=True)
class Rating:
    place: str  # the file and line
    path: str
    label: str | None = None
    score: float | None = None
    singer: str = ""
    gender: str = ""
    split: str = ""
    protocol: str = ""  # of the automatic annotation that gave the label


def _choice(text: str, known: dict[str, str], what: str) -> str:
    if text and text.casefold() not in known:
        raise InputError(f"unknown {what} '{text[:40]}'; expected {', '.join(dict.fromkeys(known.values()))}")
    return known.get(text.casefold(), "")


def path_in(cell: str) -> str:
    name = cell.replace("\\", "/")
    return name[1:] if name.startswith("'") and name[1:].startswith(FORMULA_START) else name


def read_ratings(path: Path, problems: Problems, rated: bool = True) -> list[Rating]:
    """A row per recording. Unless `rated` is false, each needs a label or a score."""
    text = read_text(path)
    table = read_table(path, text, COLUMNS, ["path"])
    if rated and not {"label", "score"} & table.columns.keys():
        raise InputError(f"{path}: needs a column named label or score")
    sheet = "subjective score" in text[:2000] and "audio sample" in text[:2000]
    ratings: dict[str, Rating] = {}
    for row in table.rows:
        cell = dict.fromkeys(COLUMNS, "") | {column: row[index] for column, index in table.columns.items()}
        name = path_in(cell["path"])
        if not (name or cell["label"] or cell["score"]):
            continue  # a note at the side of a sheet
        with problems.collect(f"{path}:{row.line}: "):
            if not name:
                raise InputError("no path")
            if any(row.cells[len(table.header) :]):
                raise InputError("more fields than the header: are decimal commas mixed with comma separators?")
            if name in ratings:
                raise InputError(f"{name} stands at {ratings[name].place} already")
            if rated and not (cell["label"] or cell["score"]):
                raise InputError("has neither a label nor a score")
            ratings[name] = Rating(
                f"{path}:{row.line}",
                name,
                _choice(cell["label"], SHEET_LABELS if sheet else LABELS, "label") or None,
                number(cell["score"]) if cell["score"] else None,
                cell["singer"],
                GENDERS.get(cell["gender"].casefold(), cell["gender"]),
                _choice(cell["split"], SPLIT_NAMES, "split"),
                cell["protocol"].casefold(),
            )
    if not ratings and not problems.messages:
        raise InputError(f"{path}: lists no recordings")
    return list(ratings.values())


def class_of(score: float, thresholds: Sequence[float]) -> str:
    """Inferior below the first threshold, and Awesome from the second up."""
    return CLASSES[sum(score < threshold for threshold in thresholds)]
