"""`pmsing measure`: from measurements to one CSV."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from singlab.io.delimited import format_table
from singlab.io.files import atomic
from singlab.io.outputs import folder_name

if TYPE_CHECKING:
    from pmsing.measurement import Measurement

ROWS_AT_ONCE = 10_000

Results = Iterable[tuple[Path, "Measurement"]]


def _cells(values: np.ndarray | list) -> list:
    """No value is an empty cell."""
    if not isinstance(values, np.ndarray):
        return values
    return np.where(np.isnan(values), np.array(None), values).tolist() if values.dtype.kind == "f" else values.tolist()


def _csv(results: Results, per: str) -> Iterator[str]:
    for place, (path, measured) in enumerate(results):
        columns = measured.columns(per, str(path), folder_name(path))
        if not place:
            yield format_table([columns])
        for first in range(0, len(columns["file"]), ROWS_AT_ONCE):
            some = (_cells(values[first : first + ROWS_AT_ONCE]) for values in columns.values())
            yield format_table(zip(*some, strict=True))


def write_table(results: Results, per: str, out: Path | None) -> None:
    """To standard output, or to `out`, which is left alone if no recording could be measured."""
    texts = _csv(results, per)
    if out is None:
        sys.stdout.writelines(texts)
    elif header := next(texts, None):
        with atomic(out) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.writelines(itertools.chain([header], texts))
