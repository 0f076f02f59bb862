"""A HyperPyYAML file with its overrides, checked before anything is built or written."""

import pydoc
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
from hyperpyyaml import load_hyperpyyaml, resolve_references
from ruamel.yaml import YAML

from singlab.errors import InputError, suggestion
from singlab.limits import parameter_limit
from singlab.training.keys import RunKeys
from singlab.training.own_keys import own_keys
from singlab.training.run_options import refusal
from singlab.training.yaml_tree import (
    Typed,
    closure,
    dump,
    find_yaml,
    override,
    plain,
    read_tree,
    references,
    tag_of,
    yaml_errors,
)
from singlab.validation import explain

LOGGER = "train_logger"
# Keys and arguments that the shipped YAMLs have gained, each with the value that every earlier run had in effect.
LATER_KEYS = {"relative_level": False}


@dataclass(frozen=True)
class Settings:
    path: Path
    recipe: Any  # the `Recipe` class that the YAML names
    keys: RunKeys
    source: str  # the YAML with its base and its overrides applied, which can be run again
    text: str  # the same with references resolved, less the `late` entries
    values: dict[str, Any]  # the same, as plain data
    overrides: Mapping[str, Any]
    quick: bool
    uses: Mapping[str, set[str]]  # the keys that each entry refers to
    read: frozenset[str]  # the keys that the recipe and the Brain take
    late: frozenset[str]  # the logger and what else needs the run folder's name, none of which changes the training
    dropped: frozenset[str]  # keys that served only an entry which has been replaced

    @property
    def accepted(self) -> set[str]:
        """The keys that an override may name."""
        return set(self.read).union(*self.uses.values())

    def only_scores(self, key: str) -> bool:
        """Whether a trained model can be tested under another value of `key`, as with a tolerance."""
        users = [name for name, keys in self.uses.items() if key in keys and name not in self.late]
        if key in self.read:
            return key in self.recipe.scoring_keys
        return bool(users) and all(map(self.only_scores, users))

    def build(self) -> dict[str, Any]:
        """Makes the YAML's objects, after seeding."""
        from speechbrain.utils.seed import seed_everything

        seed_everything(self.keys.seed, verbose=False)
        return self._load(self.text)

    def build_anew(self, names: Iterable[str], **changes: Any) -> dict[str, Any]:
        """Makes those of the entries that the YAML has, with some keys changed."""
        tree = YAML().load(self.source)
        wanted = set(names) & set(tree)
        tree.update(changes)
        built = self._load(dump(tree, closure(wanted, self.uses), self.path)) if wanted else {}
        return {name: built[name] for name in wanted}

    def _load(self, text: Any) -> dict[str, Any]:
        try:
            with parameter_limit():
                return load_hyperpyyaml(text)
        except (InputError, TypeError, ValueError, ImportError) as error:
            raise InputError(f"{self.path}: {': '.join(map(str, error.args))}") from None

    def identity(self) -> dict[str, Any]:
        """The values that decide what training computes. A key at its default counts as absent."""
        keys = type(self.keys)
        values = {name: value for name, value in self.values.items() if name not in keys.model_fields}
        values |= self.keys.model_dump(mode="json", exclude=keys.paths(), exclude_defaults=True)
        absent = {name for name in self.recipe.optional_objects if values.get(name) is None}
        return _as_before({name: value for name, value in values.items() if name not in keys.unhashed | absent})

    def as_begun(self, identity: Mapping[str, Any]) -> "Settings":
        """For a stored run with that `identity`. If it is older than a key, it keeps the value that it had."""
        lacking = (LATER_KEYS.keys() & self.identity().keys()) - identity.keys() - self.overrides.keys()
        earlier = {key: LATER_KEYS[key] for key in lacking}
        return load_settings(self.path, {**self.overrides, **earlier}, self.quick) if earlier else self


def _as_before(values: Any) -> Any:
    """Less the later keys, at any depth, that have the earlier value."""
    if isinstance(values, list):
        return list(map(_as_before, values))
    if not isinstance(values, dict):
        return values
    return {key: _as_before(value) for key, value in values.items() if (key, value) not in LATER_KEYS.items()}


def _named_class(path: Path, tree: Any, key: str) -> Any:
    """What `key: !name:module.Class` names, if the tree has that key."""
    if tree.get(key) is None:
        return None
    if not (tag := tag_of(tree[key]) or "").startswith("!name:"):
        raise InputError(f"{path}: {key} must name a class, as in '{key}: !name:module.Class'")
    if not isinstance(found := pydoc.locate(tag.removeprefix("!name:")), type):
        raise InputError(f"{path}: {key}: no such class as {tag[6:]}; load your own file with --import FILE")
    return found


def _apply(overrides: Mapping[str, Any], tree: Any, verbatim: set[str]) -> None:
    for key, value in overrides.items():
        if isinstance(value, Typed):
            with yaml_errors(f"--{key}"):
                value = str(value) if key in verbatim else YAML().load(str(value))
        tree[key] = override(tree.get(key), str(value) if isinstance(value, Path) else value)


def load_settings(name: str | Path, overrides: Mapping[str, Any] | None = None, quick: bool = False) -> Settings:
    """With `quick`, the values under the YAML's key of that name apply before `overrides`."""
    path, overrides = find_yaml(name), overrides or {}
    tree, places = read_tree(path)
    if not hasattr(recipe := _named_class(path, tree, "recipe"), "Keys"):
        raise InputError(f"{path}: not a training YAML, which has a line such as 'recipe: !name:module.Class'")
    quick_values = tree.pop("quick", None) or {}
    stated, referred = set(tree), references(tree)
    if quick:
        _apply(quick_values, tree, set())
    _apply(overrides, tree, recipe.Keys.verbatim())

    # Every key must be read by the recipe or the Brain, or serve an entry that is.
    surely_read, mentioned = own_keys(filter(None, [recipe, _named_class(path, tree, "brain")]))
    standard = {"recipe", *recipe.Keys.model_fields, *recipe.objects, *recipe.optional_objects}
    read = standard | surely_read | (mentioned & stated) | {key for key in tree if str(key).startswith("__")}
    uses = {key: references(node) for key, node in tree.items()}
    used = closure(read, uses)
    for key, place in places.items():
        if key not in used | referred:
            hint = suggestion(str(key), used - stated or used) or suggestion(str(key), used | mentioned)
            raise InputError(f"{place}: {refusal(key) or f'nothing uses {key!r}{hint}'}")
    for key in overrides:
        if key not in used:
            raise InputError(f"--{key}: {refusal(key) or f'{path} uses no such key{suggestion(key, used)}'}")
    if missing := [name for name in recipe.objects if name not in tree]:
        raise InputError(f"{path}: the key '{missing[0]}' is missing")

    in_the_folder = {key for key in read - standard if "output_folder" in closure([key], uses)}
    early = closure(read - in_the_folder - {LOGGER}, uses)
    try:
        text = resolve_references(dump(tree, early, path)).getvalue()
        values = plain(YAML().load(text))
        keys = recipe.Keys.model_validate(values)
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {explain(error, used)}") from None
    except (ValueError, RecursionError, ZeroDivisionError) as error:
        raise InputError(f"{path}: {error}") from None
    if keys.debug:
        keys = keys.model_copy(update={"number_of_epochs": min(keys.number_of_epochs, keys.debug_epochs)})
    return Settings(
        path,
        recipe,
        keys,
        source=dump(tree, used, path).getvalue(),
        text=text,
        values=values,
        overrides=overrides,
        quick=quick,
        uses={key: own for key, own in uses.items() if key in used},
        read=frozenset(read),
        late=frozenset(set(tree) & (used - early)),
        dropped=frozenset(set(tree) - used),
    )
