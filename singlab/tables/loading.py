"""From a table's YAML and the command line to its rows, with those that sweeps and columns add."""

import itertools
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML

from singlab.errors import InputError, suggestion
from singlab.io.files import read_text
from singlab.tables.spec import Column, Row, TableSpec
from singlab.training.settings import load_settings
from singlab.training.yaml_tree import Typed, find_yaml, plain, shipped_yamls, yaml_errors
from singlab.validation import explain

MOST_COMBINATIONS = 1000


def _named(name: str, values: Mapping[str, Any]) -> str:
    shown = {key: plain(value) for key, value in values.items()}
    parts = (f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in shown.items())
    return ", ".join([name, *parts])


def _accepted(spec: TableSpec, row: Row, path: Path) -> set[str]:
    brain = {key: value for key, value in (spec.overrides | row.overrides).items() if key == "brain"}
    return load_settings(find_yaml(row.base, path.parent), brain).accepted


def with_column_overrides(spec: TableSpec, path: Path) -> TableSpec:
    """Adds a hidden copy of each row that a column's overrides change, in its own keys or in its parent's."""
    if not (asked := {key for column in spec.columns for key in column.overrides}):
        return spec
    accepted = {row.name: _accepted(spec, row, path) for row in spec.rows}
    if unknown := asked - (known := set().union(*accepted.values())):
        raise InputError(f"{path}: no row has the key '{min(unknown)}'{suggestion(min(unknown), known)}")
    rows, copies = {row.name: row.model_copy(update={"copies": {}}) for row in spec.rows}, {}
    for column, row in itertools.product(spec.columns, rows.values()):
        free = accepted[row.name] - set(row.overrides)
        own = {key: value for key, value in column.overrides.items() if key in free}
        parent = row.parent and rows[row.parent].under(column)
        if own or parent != row.parent:
            name = _named(row.name, own) + f", from {parent}" * (parent != row.parent)
            changes = {"name": name, "parent": parent, "overrides": own | row.overrides, "hidden": True, "copies": {}}
            row.copies[column.name], copies[name] = name, row.model_copy(update=changes)
    return spec.model_copy(update={"rows": [*rows.values(), *copies.values()]})


def with_sweeps(spec: TableSpec, path: Path) -> TableSpec:
    """A row that starts from a swept one is made for each of that one's combinations, with the same values."""
    made: dict[str, list[Row]] = {}
    accepted: set[str] = set()
    for row in spec.rows:
        keys = _accepted(spec, row, path) if spec.sweep else set()
        accepted |= keys
        sweep = {key: values for key, values in spec.sweep.items() if key in keys - set(row.overrides)} | row.sweep
        parents: list[Any] = made[row.parent] if row.parent else [None]
        if len(parents) * math.prod(map(len, sweep.values())) > MOST_COMBINATIONS:
            raise InputError(f"{path}: {row.name}: sweep: past the limit of {MOST_COMBINATIONS} combinations")
        made[row.name] = []
        for parent in parents:
            settled = parent.swept if parent else {}
            free = {key: values for key, values in sweep.items() if key not in settled or key in row.sweep}
            for combination in itertools.product(*free.values()):
                chosen = dict(zip(free, combination, strict=True))
                swept = settled | chosen
                own = {key: swept[key] for key in sweep}
                changes = {
                    "name": _named(_named(row.name, settled), chosen),
                    "parent": parent and parent.name,
                    "overrides": row.overrides | own,
                    "quick": {key: value for key, value in row.quick.items() if key not in own},
                    "family": row.name if swept else "",
                    "swept": swept,
                }
                made[row.name].append(row.model_copy(update=changes))
    if unknown := set(spec.sweep) - accepted:
        raise InputError(f"{path}: sweep: no row has the key '{min(unknown)}'{suggestion(min(unknown), accepted)}")
    rows = [row for own in made.values() for row in own]
    if len({row.name for row in rows}) < len(rows):
        raise InputError(f"{path}: sweep: a value stands twice")
    return spec.model_copy(update={"rows": rows})


def load_table(name: str, overrides: Mapping[str, str]) -> tuple[Path, TableSpec]:
    """`overrides` are as typed on the command line. `seeds` is the table's own key; the rest go to the rows."""
    shipped = shipped_yamls() / "tables" / f"{name}.yaml"  # a table may have the name of the model that it trains
    path = shipped if shipped.is_file() and not Path(name).is_file() else find_yaml(name)
    yaml, typed = YAML(), {key: Typed(value) for key, value in overrides.items()}
    with yaml_errors(path):
        content = yaml.load(read_text(path))
    if not isinstance(content, dict) or "rows" not in content:
        raise InputError(f"{path}: not a table's YAML, which has rows")
    content = dict(content)
    if "seeds" in typed:
        content["seeds"] = typed.pop("seeds").strip("[]").split(",")
    if isinstance(shared := content.get("overrides", {}), Mapping):
        content["overrides"] = {**shared, **typed}
    try:
        spec = with_sweeps(TableSpec.model_validate(content), path).with_test_sets()
        return path, with_column_overrides(spec, path)
    except pydantic.ValidationError as error:
        known = [*TableSpec.model_fields, *Column.model_fields, *Row.model_fields, "from"]
        raise InputError(f"{path}: {explain(error, known)}") from None
