"""Reads plain CSV, Audition, Audacity, Sonic Visualiser, REAPER, Praat and singlab's JSON."""

import re
from pathlib import Path

from singlab.annotations.checks import Entry, Vocabulary, check
from singlab.annotations.textgrid import is_textgrid, textgrid_entries
from singlab.errors import InputError, Problems, naming
from singlab.io.delimited import Row, number, read_table
from singlab.io.files import read_json, read_text
from singlab.segments import Segment

ANNOTATION_SUFFIXES = (".csv", ".tsv", ".txt", ".lab", ".textgrid", ".json")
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
    entries = _entries(path, vocabulary, problems)
    if entries and all(entry.onset == entry.offset for entry in entries):
        raise InputError(f"{entries[0].place}: the file holds only point markers; a segment needs a range")
    segments = check(entries, vocabulary, duration, problems)
    problems.raise_any()
    return segments


def is_annotation(path: Path, vocabulary: Vocabulary) -> bool:
    """False for the read-me or the list of songs that lies among annotation files, and true for a faulty one."""
    try:
        entries = _entries(path, vocabulary, Problems())
    except InputError:
        return path.suffix.lower() in (".textgrid", ".lab")
    return any(vocabulary.get(entry.text) for entry in entries)


def _entries(path: Path, vocabulary: Vocabulary, problems: Problems) -> list[Entry]:
    if path.suffix.lower() == ".json":
        return _json_entries(path)
    with naming(path), path.open("rb") as file:
        if file.read(12) == b"ooBinaryFile":
            raise InputError(f"{path}: a binary Praat file; in Praat, choose 'Save as text file'")
    if is_textgrid(text := read_text(path)):
        return textgrid_entries(path, text, vocabulary)
    if not text.strip() and path.suffix.lower() != ".txt":  # as Audacity writes no labels
        raise InputError(f"{path}: the file is empty")
    return _table_entries(path, text, vocabulary, problems)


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


def _is_mistyped_segment(row: Row, vocabulary: Vocabulary) -> bool:
    """Tells a first row such as `O.5, 1.2s, breathy` from a title."""
    return bool(vocabulary.get(row[2])) and re.search(r"\d", row[0] + row[1]) is not None


def _table_entries(path: Path, text: str, vocabulary: Vocabulary, problems: Problems) -> list[Entry]:
    table = read_table(path, text, COLUMNS, ("onset", "label"), _starts_with_times)
    columns, rows = table.columns, table.rows
    for row in table.above:
        if _starts_with_times(row) and any(map(vocabulary.get, row.cells[2:])):
            problems.add(f"{path}:{row.line}: a segment stands above the header")
    if not columns:
        rows = [row for row in rows if row[0] != "\\"]  # Audacity's frequency range for the label above
        while rows and not _is_time(rows[0][0]) and not _is_mistyped_segment(rows[0], vocabulary):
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
