"""Reads plain CSV, Audition, Audacity, Sonic Visualiser, REAPER, Praat and singlab's JSON."""

import re
from pathlib import Path

from singlab.annotations.checks import Entry, Vocabulary, check
from singlab.delimited import Row, number, read_table
from singlab.errors import InputError, Problems
from singlab.files import read_json, read_text
from singlab.segments import Segment

ANNOTATION_SUFFIXES = (".csv", ".tsv", ".txt", ".lab", ".textgrid", ".json")
TIER = "phonation"
COLUMNS = {
    "onset": ("onset", "start", "begin", "start time", "onset time", "begin time", "tmin"),
    "offset": ("offset", "end", "stop", "end time", "offset time", "tmax"),
    "duration": ("duration", "length"),
    "label": ("label", "mode", "phonation", "phonation mode", "event label", "class", "name", "text"),
    "confidence": ("confidence",),
    "description": ("description",),  # Audition
    "time_format": ("time format",),  # Audition
    "file": ("file",),
}


def read_annotation(path: Path, vocabulary: Vocabulary, duration: float | None = None) -> list[Segment]:
    """The checked segments of one recording, whose `duration` they may not pass.

    Raises one `InputError` that lists every fault with its line.
    """
    problems = Problems()
    if path.suffix.lower() == ".json":
        entries = _json_entries(path)
    elif "ooTextFile" in (text := read_text(path))[:200]:
        entries = _textgrid_entries(path, text, vocabulary)
    elif not text.strip() and path.suffix.lower() != ".txt":  # as Audacity writes no labels
        raise InputError(f"{path}: the file is empty")
    else:
        entries = _table_entries(path, text, vocabulary, problems)
    if entries and all(entry.onset == entry.offset for entry in entries):
        raise InputError(f"{entries[0].place}: the file holds only point markers; a segment needs a range")
    segments = check(entries, vocabulary, duration, problems)
    problems.raise_any()
    return segments


def is_annotation(path: Path, vocabulary: Vocabulary) -> bool:
    """False for the read-me or the list of songs that lies among annotation files."""
    try:
        return bool(read_annotation(path, vocabulary))
    except InputError:
        return False


def _seconds(text: str, time_format: str = "") -> float:
    """Seconds, m:ss.mmm or h:mm:ss.mmm; or samples, if Audition's time format is a rate."""
    if rate := re.fullmatch(r"([1-9]\d*) ?hz", time_format, re.IGNORECASE):
        return number(text) / int(rate[1])
    if time_format.casefold() not in ("", "decimal"):
        raise InputError(f"the time format '{time_format}' is not supported; export as decimal or samples")
    if ":" not in text:
        return number(text)
    if not re.fullmatch(r"\d+(:\d\d?){1,2}([.,]\d+)?", text):
        raise InputError(f"'{text[:40]}' is not a time")
    return sum(number(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))


def _is_time(text: str) -> bool:
    return re.fullmatch(r"[-+]?[\d:]*[.,]?\d+(e[-+]?\d+)?", text, re.IGNORECASE) is not None


def _starts_with_times(row: Row) -> bool:
    return len(row.cells) >= 2 and _is_time(row[0]) and _is_time(row[1])


def _table_entries(path: Path, text: str, vocabulary: Vocabulary, problems: Problems) -> list[Entry]:
    table = read_table(path, text, COLUMNS, ("onset", "label"), _starts_with_times)
    columns, rows = table.columns, table.rows
    if not columns:
        rows = [row for row in rows if row[0] != "\\"]  # Audacity's frequency range for the label above
        while rows and not _is_time(rows[0][0]) and not (_is_time(rows[0][1]) and vocabulary.get(rows[0][2])):
            title = rows.pop(0)
            if re.search(r"\b(dur|duration|length|ms|samples)\b", " ".join(title.cells).replace("_", " "), re.I):
                problems.add(f"{path}:{title.line}: name the columns onset, offset, label, in seconds")
        # Sonic Visualiser's regions are time, value, duration, label; the rest start, end, label.
        regions = any(row[3] and not _is_time(row[3]) for row in rows) and all(_is_time(r[2]) for r in rows)
        columns = {"onset": 0, "duration": 2, "label": 3} if regions else {"onset": 0, "offset": 1, "label": 2}
    if "offset" not in columns and "duration" not in columns:
        raise InputError(f"{path}: needs a column named offset, end or duration")
    if "file" in columns and len({row[columns["file"]] for row in rows}) > 1:
        raise InputError(f"{path}: holds several recordings; write one file for each (detect --out DIR)")

    if rows and rows[0][columns["onset"]].strip("([])").casefold() in ("s", "sec", "seconds"):
        rows = rows[1:]  # units under the header

    entries = []
    for row in rows:
        cell = {column: row[index] for column, index in columns.items()}
        if row[0].startswith("#") and not (_is_time(row[1]) and vocabulary.get(cell["label"])):
            continue  # a comment
        try:
            time_format = cell.get("time_format", "")
            onset = _seconds(cell["onset"], time_format)
            if cell.get("offset"):
                offset = _seconds(cell["offset"], time_format)
            elif cell.get("duration"):
                offset = onset + _seconds(cell["duration"], time_format)
            else:
                offset = onset  # a marker among REAPER's regions
            label = cell["label"]
            if vocabulary.get(label) is None and vocabulary.get(cell.get("description", "")):
                label = cell["description"]
            if _is_time(label) and vocabulary.get(label) is None and len(row.cells) > len(columns):
                raise InputError("too many fields: are decimal commas mixed with comma separators?")
            confidence = number(cell["confidence"]) if cell.get("confidence") else None
            entries.append(Entry(f"{path}:{row.line}", onset, offset, label, confidence))
        except InputError as error:
            problems.add(f"{path}:{row.line}: {error}")
    return entries


def _textgrid_entries(path: Path, text: str, vocabulary: Vocabulary) -> list[Entry]:
    """The interval tier named `TIER`; else the only one, or the only one that is mostly in our labels."""
    from praatio.utilities import errors, textgrid_io

    try:
        tiers = textgrid_io.parseTextgridStr(text.rstrip() + "\n", includeEmptyIntervals=False)["tiers"]
        found = {
            tier["name"]: [(float(start), float(end), label) for start, end, label in tier["entries"]]
            for tier in tiers
            if tier["class"] == "IntervalTier"
        }
    except (errors.PraatioException, ValueError, IndexError, AttributeError):
        raise InputError(f"{path}: not a complete Praat TextGrid") from None
    known = {name: [vocabulary.get(row[2]) is not None for row in rows] for name, rows in found.items()}
    ours = [name for name, flags in known.items() if sum(flags) > len(flags) / 2]
    names = [name for name in found if name.strip().casefold() == TIER] or ours or list(found)
    if len(names) != 1:
        raise InputError(f"{path}: name one interval tier '{TIER}'; found {', '.join(found) or 'none'}")

    entries = []
    position = max(text.find(f'"{names[0]}"'), 0)
    line = 1 + text.count("\n", 0, position)
    for onset, offset, label in found[names[0]]:
        following = max(text.find(label.replace('"', '""') + '"', position + 1), position)
        line, position = line + text.count("\n", position, following), following + len(label)
        if label.strip():
            entries.append(Entry(f"{path}:{line}", onset, offset, label))
    return entries


def _json_entries(path: Path) -> list[Entry]:
    try:
        return [
            Entry(
                f"{path}: segment {index}",
                number(str(item["onset"])),
                number(str(item["offset"])),
                str(item["label"]),
                None if item.get("confidence") is None else number(str(item["confidence"])),
            )
            for index, item in enumerate(read_json(path)["segments"], 1)
        ]
    except (KeyError, TypeError):
        raise InputError(f"{path}: expected 'segments', each with an onset, an offset and a label") from None
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
