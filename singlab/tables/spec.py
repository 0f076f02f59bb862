"""A table's YAML."""

import pydoc
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from singlab.errors import InputError, suggestion

Several = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
# Left as parsed, so that tags such as `!new:` survive.
Overrides = Annotated[Any, BeforeValidator(lambda value: dict(value) if isinstance(value, Mapping) else _no_map())]


def _no_map() -> None:
    raise ValueError("should be a mapping of keys to values")


def _function(name: str) -> Any:
    if not callable(found := pydoc.locate(str(name))):
        raise ValueError("should name a function, as module.function")
    return found


Sweep = dict[str, Annotated[list[Any], Field(min_length=1)]]  # the values to try for each key
Function = Annotated[Any, BeforeValidator(_function)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Column(_Strict):
    name: str
    value: Several  # paths into results.json, such as test.f_score; the first that a run has is taken
    digits: int = Field(3, ge=0, le=9)
    interval: bool = False
    optional: bool = False  # a row whose results lack it has an empty cell, and no gap
    test_set: str | None = None  # one of the table's `test_sets`, in place of the row's own corpus
    overrides: Overrides = {}  # for this column's runs of every row whose YAML has the key


class Row(_Strict):
    name: str
    base: str  # a training YAML: a path from the table's folder or from here, or one of singlab's by name
    overrides: Overrides = {}
    quick: Overrides = {}  # what --quick changes in those
    parent: str | None = Field(None, alias="from")  # the row whose model this one starts from
    paper: dict[str, str] = {}  # printed values, by column
    hidden: bool = False
    sweep: Sweep = {}
    family: str = ""  # the row as written, if this is one combination of its sweep
    swept: Overrides = {}  # that combination
    copies: dict[str, str] = {}  # by column, the hidden row that is this one under the column's overrides

    def on(self, test_set: str | None) -> str:
        """The name of the row that holds this model's scores on a test set."""
        return self.name if test_set is None else f"{self.name} on {test_set}"

    def under(self, column: Column) -> str:
        """The name of the row whose runs fill this one's cell in a column."""
        return self.copies.get(column.name, self.on(column.test_set))


class TableSpec(_Strict):
    title: str
    rows: list[Row] = Field(min_length=1)
    columns: list[Column] = []
    seeds: list[int] = Field([1, 2, 3], min_length=1)
    overrides: Overrides = {}  # for every row whose YAML has the key
    sweep: Sweep = {}  # likewise, unless the row sets the key
    fold_by_seed: bool = False  # each seed is also the fold that it tests
    compare_with: str | None = None  # the row against which differences get a paired interval
    describe_corpus: bool = False  # the table describes the first row's corpus, and nothing is trained
    describe: Function | None = None  # the same, by a function from that row's settings to a `Description`
    figures: list[Function] = []  # each from the table and its collected results to a `Plot`
    test_sets: dict[str, str] = {}  # further corpora to test each model on, and the option that names each one's folder
    given_sets: list[str] = []  # those whose option was given
    paper_rows: list[list[str]] = []  # the printed rows of such a table
    note: str = ""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        rows, columns = [row.name for row in self.rows], [column.name for column in self.columns]
        for names in (rows, columns, self.seeds):
            if len(set(names)) < len(names):
                raise ValueError(f"rows, columns and seeds must each differ: {', '.join(map(str, names))}")
        if not columns and self.trains:
            raise ValueError("the key 'columns' is missing")
        if self.compare_with not in (None, *rows, *(row.family for row in self.rows)):
            raise ValueError(f"compare_with: no row '{self.compare_with}'{suggestion(str(self.compare_with), rows)}")
        if unknown := {column.test_set for column in self.columns} - {None, *self.test_sets}:
            raise ValueError(f"test_set: '{unknown.pop()}' is not among the test_sets")
        by_column = {key for column in self.columns for key in column.overrides}
        if by_column and (self.test_sets or self.sweep or any(row.sweep for row in self.rows)):
            raise ValueError("a table whose columns have overrides can have neither a sweep nor test_sets")
        for i, row in enumerate(self.rows):
            if row.parent not in (None, *rows[:i]):
                raise ValueError(f"{row.name}: from: no row '{row.parent}' stands above it")
            if stray := set(row.paper) - set(columns):
                raise ValueError(f"{row.name}: paper: no column '{min(stray)}'{suggestion(min(stray), columns)}")
            keys = {*row.overrides, *self.overrides, *row.sweep, *self.sweep, *by_column}
            if fixed := {"seed", "output_folder"} & keys:
                raise ValueError(f"{min(fixed)} is the runner's to set; use seeds, or --out")
        if "debug" in self.overrides:
            raise ValueError("debug: a table has no debug run; use --quick, or debug a row's YAML with its recipe")
        return self

    @property
    def trains(self) -> bool:
        return not (self.describe_corpus or self.describe)

    @property
    def run(self) -> list[Row]:
        """The rows with runs of their own, which one has not if every column takes a copy of it."""
        return [row for row in self.rows if not row.copies or len(row.copies) < len(self.columns)]

    @property
    def shown(self) -> list[Row]:
        return [row for row in self.rows if not row.hidden]

    def with_test_sets(self) -> "TableSpec":
        """Adds a hidden row for each model and each test set whose folder is given, which tests and trains nothing."""
        rows, overrides, given = list(self.rows), dict(self.overrides), []
        for name, option in self.test_sets.items():
            if folder := overrides.pop(option, None):
                if not Path(folder).expanduser().is_dir():
                    raise InputError(f"--{option}: {folder}: no such folder")
                given.append(name)
                own = {key: None for key in ("splits", "ratings_file") if key in overrides}
                own |= {"data_folder": folder, "number_of_epochs": 0}  # type: ignore[dict-item]
                for row in self.shown:
                    changes = {"overrides": row.overrides | own, "quick": row.quick | own, "paper": {}, "hidden": True}
                    rows.append(row.model_copy(update=changes | {"name": row.on(name), "parent": row.name}))
        return self.model_copy(update={"rows": rows, "overrides": overrides, "given_sets": given})

    def row(self, name: str) -> Row:
        return next(row for row in self.rows if row.name == name)

    def ancestors(self, row: Row) -> list[Row]:
        return [] if row.parent is None else [*self.ancestors(parent := self.row(row.parent)), parent]

    def paths(self, column: Column, row: Row) -> list[str]:
        """The column's paths, with each `{key}` replaced by that override."""
        values = {**self.overrides, **column.overrides, **row.overrides}
        return [re.sub(r"\{(\w+)\}", lambda m: str(values.get(m[1], m[0])), path) for path in column.value]
