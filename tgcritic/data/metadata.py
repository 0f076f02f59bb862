"""The numbers in a `metadata.csv`: an app's scores, plays, likes and whatever else it counts."""

import logging
import re
from pathlib import Path

import numpy as np

from singlab.errors import InputError, Problems
from singlab.io.delimited import number
from singlab.io.sheets import read_sheet
from tgcritic.data.ratings import COLUMNS, path_in

logger = logging.getLogger(__name__)

DESCRIPTIVE = {name: COLUMNS[name] for name in ("path", "singer", "gender", "split", "label")}
BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "-"}


def _ungrouped(cells: list[str]) -> list[str]:
    """Counts without their thousands separators. Among whole numbers, 1,234 alone could be a decimal as well."""
    others = [cell for cell in cells if not cell.isdecimal()]
    if not others or not all(re.fullmatch(r"[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*", cell) for cell in others):
        return cells
    if all(re.fullmatch(r"\d+[.,]\d+", cell) for cell in others):
        if len(others) < len(cells):
            raise InputError(f"is '{others[0]}' a decimal? Save the column without thousands separators.")
        return cells  # either reading puts the songs in the same order, which is all that a forest sees
    return [re.sub(r"\D", "", cell) for cell in cells]


def read_numbers(path: Path) -> dict[str, np.ndarray]:
    """Each song's values in the columns that are mostly numbers, in the order of their names. A blank is NaN."""
    (table, _), problems = read_sheet(path, DESCRIPTIVE, ["path"]), Problems()
    rows = [row for row in table.rows if row[table.columns["path"]]]
    columns = {}
    for index in set(range(len(table.header))) - set(table.columns.values()):
        name, values, faults = table.header[index], np.full(len(rows), np.nan), Problems()
        filled = [(i, row) for i, row in enumerate(rows) if row[index].casefold() not in BLANK]
        cells = [row[index].removesuffix("%").strip() for _, row in filled]
        with problems.collect(f"{path}: {name}: "):
            cells = _ungrouped(cells)
        for (i, row), cell in zip(filled, cells, strict=True):
            with faults.collect(f"{path}:{row.line}: {name}: "):
                values[i] = number(cell)
        if name and len(faults.messages) < len(filled) / 2:
            columns[name.casefold(), index] = values
            problems.messages += faults.messages[:5]
    problems.raise_any()
    if not columns:
        raise InputError(f"{path}: has no column of numbers, such as scores or likes, to annotate from")
    logger.info("Metadata for the forests: %s", ", ".join(name for name, _ in sorted(columns)))
    matrix = np.stack([columns[key] for key in sorted(columns)], axis=1)
    return {path_in(row[table.columns["path"]]): values for row, values in zip(rows, matrix, strict=True)}
