"""Tables of text as people save them: any separator, blank rows, a title above the header."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from singlab.errors import InputError

SEPARATORS = "\t;,| "
LOOKAHEAD = 50  # rows in which the header, or the first data, must stand
FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    columns: dict[str, int]  # where the known columns are; empty if there is no header
    rows: list[Row]
    header: Sequence[str] = ()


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
    return value


def _rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(reader.line_num, stripped)
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}") from None


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell})
    if len(used) == max(used, default=-1) + 1:
        return rows
    return [Row(row.line, [row.cells[i] for i in used if i < len(row.cells)]) for row in rows]


def _columns(row: Row, spellings: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """Where each column's best spelling stands. Case, punctuation and a unit in seconds do not count."""
    names = [re.sub(r"[\W_]+", " ", cell.casefold()).strip() for cell in row.cells]
    names = [re.sub(r"( in)? (s|sec|secs|seconds)$", "", name) for name in names]
    best = {column: next((s for s in spelt if s in names), None) for column, spelt in spellings.items()}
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
    heads = {separator: list(islice(_rows(path, text, separator), LOOKAHEAD)) for separator in SEPARATORS}
    for separator, head in heads.items():
        for position, row in enumerate(head):
            found = _columns(row, spellings)
            if all(column in found for column in required):
                if twice := [row[places[0]] for places in found.values() if len(places) > 1]:
                    raise InputError(f"{path}:{row.line}: two columns are named '{twice[0]}'")
                below = islice(_rows(path, text, separator), position + 1, None)
                columns = {column: places[0] for column, places in found.items()}
                return Table(columns, [other for other in below if other.cells != row.cells], row.cells)
    for separator, head in heads.items():
        if is_data is not None and (not head or any(map(is_data, _without_empty_columns(head)))):
            return Table({}, _without_empty_columns(list(_rows(path, text, separator))))
    raise InputError(f"{path}: found no header row with the columns {', '.join(required)}")


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a user's text as a formula."""
    return "'" + cell if cell.startswith(FORMULA_START) else cell


def format_table(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """Strings stay text in a spreadsheet; pass numbers as numbers."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return buffer.getvalue()
