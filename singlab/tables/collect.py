"""From finished runs to a table's figures."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean, stdev
from typing import Any

import numpy as np

from singlab.io.files import read_json
from singlab.metrics.bootstrap import Resampled, Statistic, interval
from singlab.tables.jobs import Job, Table
from singlab.tables.spec import Column, Row, TableSpec
from singlab.training.run import RESULTS, Run, merit


@dataclass
class Cell:
    values: list[float] = field(default_factory=list)  # one per finished seed
    interval: list[float] | None = None
    difference: float | None = None  # from the row that the table compares with
    difference_interval: list[float] | None = None
    paper: str = ""

    @property
    def mean(self) -> float | None:
        return mean(self.values) if self.values else None

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None


@dataclass
class Collected:
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)  # by row and column
    runs: dict[str, list[Run]] = field(default_factory=dict)  # by row
    results: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # by row
    gaps: list[str] = field(default_factory=list)  # what is missing, and why
    validation: dict[str, Cell] = field(default_factory=dict)  # of swept rows: the score that chose their epochs
    best: dict[str, str] = field(default_factory=dict)  # by row as written, its sweep's best


def lookup(results: Any, path: str) -> Any:
    """Follows a dotted path, whose keys may hold dots themselves. Raises `KeyError` if it leads nowhere."""
    if isinstance(results, Mapping):
        if path in results:
            return results[path]
        for key in results:
            if path.startswith(f"{key}."):
                return lookup(results[key], path[len(key) + 1 :])
    raise KeyError(path)


def _value(results: Mapping[str, Any], paths: Sequence[str]) -> tuple[str, float | None] | None:
    """The first of `paths` that leads to a figure. None as that figure means undefined, as 0/0 is."""
    for path in paths:
        try:
            if isinstance(value := lookup(results, path), int | float | None):
                return path, value
        except KeyError:
            continue
    return None


def _mean_over_seeds(found: Sequence[tuple[Run, str]]) -> Resampled | None:
    """The cell's value on a resample of the test items. Every seed gets the same resample."""
    parts = [run.settings.recipe.resampled(run.folder, path) for run, path in found]
    if not parts or any(part is None or part.items != parts[0].items for part in parts):
        return None

    def statistic(index: np.ndarray) -> float | None:
        values = [part.score(index) for part in parts]
        return None if None in values else mean(values)

    return parts[0]._replace(score=statistic, support=min(part.support for part in parts))


def _difference(ours: Statistic, theirs: Statistic, index: np.ndarray) -> float | None:
    a, b = ours(index), theirs(index)
    return None if a is None or b is None else a - b


def collect(table: Table, finished: Mapping[str, Run | None], faults: Mapping[str, str]) -> Collected:
    """`finished` and `faults` are keyed by the jobs' names."""
    collected, spec = Collected(), table.spec
    statistics: dict[tuple[str, str], Resampled | None] = {}
    for row in spec.run:
        jobs = [str(Job(row, seed)) for seed in spec.seeds]
        collected.gaps += [f"{job}: {faults.get(job, 'not run yet')}" for job in jobs if finished[job] is None]
        collected.runs[row.name] = runs = [run for job in jobs if (run := finished[job]) is not None]
        collected.results[row.name] = [read_json(run.folder / RESULTS) for run in runs]
    for row in spec.shown:
        for column in spec.columns:
            runs, results = collected.runs.get(name := row.under(column), []), collected.results.get(name, [])
            paths = spec.paths(column, row)
            found = [(run, *hit) for run, own in zip(runs, results, strict=True) if (hit := _value(own, paths))]
            cell = Cell([value for *_, value in found if value is not None], paper=row.paper.get(column.name, ""))
            collected.cells[row.name, column.name] = cell
            if runs and not found and not column.optional:
                collected.gaps.append(f"{row.name}: its results have no figure at {' or '.join(paths)}")
            if column.interval:
                statistics[row.name, column.name] = _mean_over_seeds([(run, path) for run, path, _ in found])
    _choose(collected, spec)
    other = collected.best.get(str(spec.compare_with), spec.compare_with)
    for row in spec.shown:
        for column in spec.columns:
            _add_intervals(collected, statistics, row, column, other)
    return collected


def _choose(collected: Collected, spec: TableSpec) -> None:
    """Each sweep's best row by its mean validation score, once all of its runs have finished. No test score counts."""
    for family in dict.fromkeys(row.family for row in spec.shown if row.family):
        rows, ranks = [row.name for row in spec.shown if row.family == family], {}
        for name in rows:
            results = [own for own in collected.results[name] if "valid" in own]
            collected.validation[name] = cell = Cell([own["valid"][own["selected_by"]] for own in results])
            if len(results) == len(spec.seeds):
                ranks[name] = merit(results[0]["selected_by"], mean(cell.values))
        if len(ranks) == len(rows):
            collected.best[family] = max(rows, key=ranks.__getitem__)


def _add_intervals(
    collected: Collected,
    statistics: Mapping[tuple[str, str], Resampled | None],
    row: Row,
    column: Column,
    other: str | None,
) -> None:
    if (ours := statistics.get((row.name, column.name))) is None:
        return
    cell = collected.cells[row.name, column.name]
    cell.interval = interval(ours.score, ours.units, ours.support, ours.cross_validated)
    theirs = statistics.get((str(other), column.name))
    if other != row.name and theirs is not None and theirs.items == ours.items:  # pairing needs the same test items
        difference = functools.partial(_difference, ours.score, theirs.score)
        cell.difference = difference(np.arange(len(ours.items)))
        cell.difference_interval = interval(difference, ours.units, min(ours.support, theirs.support))
