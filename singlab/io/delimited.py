"""Tables of text as people save them: any separator, blank rows, a title above the header."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from singlab.errors import InputError

SEPARATORS = "\t;,| "
LOOKAHEAD = 50  # rows in which the header, or the first data, must stand
MAX_NUMBER = 1e15
FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


class NoHeader(InputError):
    """A text that is not the table which was asked for."""


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]
    open_quote: bool = False  # a quote that is never closed, and is taken to end with the line

    def __getitem__(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    columns: dict[str, int]  # where the known columns are; empty if there is no header
    rows: list[Row]
    header: Sequence[str] = ()
    above: Sequence[Row] = ()  # the rows above the header


def number(text: str) -> float:
    """A finite number with a decimal point or a decimal comma."""
    digits = text.replace("\N{MINUS SIGN}", "-")
    if grouped := re.fullmatch(r"-?\d{1,3}([.,\s'])\d{3}(\1\d{3})*(?!\1)[.,]\d+", digits):
        digits = digits.replace(grouped[1], "")  # 1,234.5 and 1.234,5 can each mean one thing only
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"'{text[:40]}' is not a number")
    if abs(value) > MAX_NUMBER:
        raise InputError(f"'{text[:40]}' is past the limit of {MAX_NUMBER:g} for a number")
    return value


def _rows(path: Path, lines: Sequence[str], separator: str, multiline: bool = True) -> Iterator[Row]:
    """With `multiline` a quoted cell may hold line breaks, as a spreadsheet's does. It never swallows a row."""

    def first_record(start: int, end: int, strict: bool) -> tuple[list[str], int]:
        some = (lines[i] for i in range(start, end))
        reader = csv.reader(some, delimiter=separator, skipinitialspace=True, strict=strict)
        return next(reader), start + reader.line_num

    start = 0
    while start < len(lines):
        try:
            cells, end = first_record(start, start + 1, strict=False)
        except csv.Error as error:
            raise InputError(f"{path}:{start + 1}: {error}") from None
        open_quote = bool(cells) and cells[-1].endswith("\n")
        if open_quote and multiline:
            with suppress(csv.Error):
                whole, last = first_record(start, len(lines), strict=True)
                # A line inside a cell that has as many fields as this row is a row, between two stray quotes.
                inside = [line for cell in whole for line in cell.split("\n")[1:]]
                if all(line.count(separator) < len(whole) - 1 for line in inside):
                    cells, end, open_quote = whole, last, False
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(start + 1, stripped, open_quote)
        start = end


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    if len(used) == max(used, default=-1) + 1:
        return rows
    return [Row(row.line, [row.cells[i] for i in used if i < len(row.cells)]) for row in rows]


def _columns(row: Row, spellings: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """Where each column's best spelling stands. Case, spaces, punctuation and a unit in seconds do not count."""
    names = [re.sub(r"[\W_]+", " ", cell.casefold()).strip() for cell in row.cells]
    names = [re.sub(r"( in)? (s|sec|secs|seconds)$", "", name).replace(" ", "") for name in names]
    joined = {column: [spelling.replace(" ", "") for spelling in spelt] for column, spelt in spellings.items()}
    best = {column: next((s for s in spelt if s in names), None) for column, spelt in joined.items()}
    return {c: [i for i, name in enumerate(names) if name == s] for c, s in best.items() if s is not None}


def read_table(
    path: Path,
    text: str,
    spellings: Mapping[str, Sequence[str]],
    required: Sequence[str],
    is_data: Callable[[Row], bool] | None = None,
) -> Table:
    """Reads with the separator under which a header with the `required` columns appears.

    A file may lack a header if `is_data` recognises its rows; all its rows are then returned.
    """
    lines = [f"{line}\n" for line in text.split("\n")]
    for separator in SEPARATORS:
        head = list(islice(_rows(path, lines, separator), LOOKAHEAD))
        for position, row in enumerate(head):
            found = _columns(row, spellings)
            if all(column in found for column in required):
                if twice := [row[places[0]] for places in found.values() if len(places) > 1]:
                    raise InputError(f"{path}:{row.line}: two columns are named '{twice[0]}'")
                below = list(islice(_rows(path, lines, separator), position + 1, None))
                if unclosed := next((other for other in below if other.open_quote), None):
                    raise InputError(f'{path}:{unclosed.line}: a quote (") opens here and is not closed in its cell')
                columns = {column: places[0] for column, places in found.items()}
                return Table(
                    columns, [other for other in below if other.cells != row.cells], row.cells, head[:position]
                )
    for separator in SEPARATORS if is_data else ():  # Audacity, which writes no header, has no quoting either
        head = _without_empty_columns(list(islice(_rows(path, lines, separator, multiline=False), LOOKAHEAD)))
        if is_data and (not head or any(map(is_data, head))):
            return Table({}, _without_empty_columns(list(_rows(path, lines, separator, multiline=False))))
    raise NoHeader(f"{path}: found no header row with the columns {', '.join(required)}")


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a user's text as a formula."""
    return "'" + cell if cell.startswith(FORMULA_START) else cell


def format_rows(rows: Iterable[Iterable[object]], separator: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def format_table(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """Strings stay text in a spreadsheet; pass numbers as numbers."""
    return format_rows(([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows), separator)
