"""A table from a text file or an Excel workbook."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from singlab.errors import InputError, naming
from singlab.io.delimited import NoHeader, Table, format_rows, read_table
from singlab.io.files import MAX_TEXT_BYTES, read_text

SHEET_SUFFIXES = (".csv", ".xlsx")
WORKBOOKS = (".xlsx", ".xlsm")


def _worksheets(path: Path) -> Iterator[tuple[str, str]]:
    """Each visible sheet's name, and its values as text with a line for each row."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: unpacks to over the limit of {MAX_TEXT_BYTES >> 20} MB")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # which some programs state wrongly, so that rows would be lost
            rows = ([str("" if cell is None else cell).replace("\n", " ") for cell in row] for row in sheet.values)
            yield sheet.title, format_rows(rows, "\t")


def read_sheet(path: Path, spellings: Mapping[str, Sequence[str]], required: Sequence[str]) -> tuple[Table, bool]:
    """The table that has the `required` columns, and whether its text is surely what was written."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save it as .xlsx, or as CSV in UTF-8")
    if path.suffix.lower() not in WORKBOOKS:
        text = read_text(path)
        return read_table(path, text, spellings, required), text.is_unicode
    try:
        with naming(path), warnings.catch_warnings(action="ignore"):  # of styles that openpyxl does not know
            sheets = dict(_worksheets(path))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, SyntaxError):
        raise InputError(f"{path}: not an Excel workbook, or a damaged or password-protected one") from None
    tables = {}
    for name, values in sheets.items():
        with suppress(NoHeader):
            tables[name] = read_table(path, values, spellings, required)
    if len(tables) > 1:
        raise InputError(f"{path}: the sheets {' and '.join(tables)} each hold such a table; join them, or keep one")
    if not tables:
        raise NoHeader(f"{path}: no sheet has a header row with the columns {', '.join(required)}")
    return next(iter(tables.values())), True
