"""Ratings files: our own CSV, a critic's predictions, and the TG-Critic authors' sheets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from singlab.errors import InputError, Problems
from singlab.io.audio import AUDIO_SUFFIXES
from singlab.io.delimited import FORMULA_START, number
from singlab.io.sheets import read_sheet
from singlab.training.splits import SPLITS, UNUSED
from tgcritic.assessment import CLASSES, NAMES

PEOPLE = (
    *("singer", "vocalist", "performer", "artist", "speaker", "spk", "student", "pupil", "contestant", "candidate"),
    *("participant", "subject", "person", "user", "uploader"),
)
COLUMNS = {
    "path": ("path", "file", "filename", "file name", "audio sample", "audio", "file path", "audio path", "audio file"),
    "label": ("label", "class"),
    "score": ("score", "subjective score", "rating"),
    "singer": tuple(person + end for person in PEOPLE for end in ("", " id", " name", " no", " number", " code", "s")),
    "gender": ("gender", "sex"),
    "split": ("split",),
    "protocol": ("protocol",),
    **{f"p_{label}": (f"p {label.lower()}",) for label in CLASSES},
}
LABELS = {text.casefold(): label for label, name in zip(CLASSES, NAMES, strict=True) for text in (label, name)}
SHEET_LABELS = dict(zip("012", CLASSES, strict=True))  # elsewhere, nobody can tell whether 0 is best or worst
UNKNOWN = ("unknown", "n/a", "#n/a", "nan", "null", "none", "?", "-")  # in place of a singer's name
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
    likeliest: str | None = None  # in a critic's predictions, the class of highest probability
    garbled: str = ""  # what to say if nothing has this path, as it may be in an encoding that was not recognised


def _choice(text: str, known: dict[str, str], what: str) -> str:
    if text and text.casefold() not in known:
        raise InputError(f"unknown {what} '{text[:40]}'; expected {', '.join(dict.fromkeys(known.values()))}")
    return known.get(text.casefold(), "")


def path_in(cell: str) -> str:
    name = cell.replace("\\", "/")
    return name[1:] if name.startswith("'") and name[1:].startswith(FORMULA_START) else name


def sheet_name(name: str) -> tuple[str, str]:
    """The song and the singer in a name of the authors' sheets, such as PESNQ_Edelweiss_ADIZ."""
    song, _, singer = name.removeprefix("PESNQ_").replace(" ", "").rpartition("_")
    return song.casefold(), singer


def read_ratings(path: Path, problems: Problems, rated: bool = True) -> list[Rating]:
    """A row per recording. Unless `rated` is false, each needs a label or a score."""
    table, is_unicode = read_sheet(path, COLUMNS, ["path"])
    if rated and not {"label", "score"} & table.columns.keys():
        raise InputError(f"{path}: needs a column named label or score")
    sheet = {"subjective score", "audio sample"} <= set(table.header)
    for row in table.above:
        if PurePosixPath(row[table.columns["path"]]).suffix.lower() in AUDIO_SUFFIXES and len(row.cells) > 1:
            problems.add(f"{path}:{row.line}: a rating stands above the header")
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
            probabilities = {label: number(cell[f"p_{label}"]) for label in CLASSES if cell[f"p_{label}"]}
            doubt = f"the file is not in UTF-8, and this row reads '{','.join(row.cells)}'; save it as UTF-8"
            ratings[name] = Rating(
                f"{path}:{row.line}",
                name,
                _choice(cell["label"], SHEET_LABELS if sheet else LABELS, "label") or None,
                number(cell["score"]) if cell["score"] else None,
                sheet_name(name)[1] if sheet else "" if cell["singer"].casefold() in UNKNOWN else cell["singer"],
                GENDERS.get(cell["gender"].casefold(), cell["gender"]),
                _choice(cell["split"], SPLIT_NAMES, "split"),
                cell["protocol"].casefold(),
                max(CLASSES, key=probabilities.__getitem__) if len(probabilities) == len(CLASSES) else None,
                "" if is_unicode or name.isascii() else doubt,
            )
    if not ratings and not problems.messages:
        raise InputError(f"{path}: lists no recordings")
    return list(ratings.values())


def class_of(score: float, thresholds: Sequence[float]) -> str:
    """Inferior below the first threshold, and Awesome from the second up."""
    return CLASSES[sum(score < threshold for threshold in thresholds)]
