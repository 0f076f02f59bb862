"""A HyperPyYAML file with its overrides, checked before anything is built or written."""

import io
import pydoc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
from hyperpyyaml import load_hyperpyyaml, resolve_references
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarbool import ScalarBoolean

from singlab.errors import InputError, suggestion
from singlab.io.files import read_text
from singlab.limits import parameter_limit
from singlab.training.keys import RunKeys
from singlab.validation import explain


class Typed(str):
    """An override as typed on a command line, not yet read as YAML."""


def find_yaml(name: str | Path, beside: Path | None = None) -> Path:
    """A path, or the name of one of singlab's own files, such as `pnet` or `tables/pnet_table2`."""
    package = Path(__file__).parents[1]
    bundled = package / "hparams" if (package / "hparams").is_dir() else package.parent / "hparams"
    places = [*([beside / name] if beside else []), Path(name), bundled / f"{name}.yaml"]
    if found := next((path for path in places if path.is_file()), None):
        return found
    names = sorted(path.relative_to(bundled).with_suffix("").as_posix() for path in bundled.rglob("*.yaml"))
    raise InputError(f"{name}: no such YAML file{suggestion(Path(name).stem, names)}")


@contextmanager
def yaml_errors(source: object) -> Iterator[None]:
    try:
        yield
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f":{mark.line + 1}" if mark and isinstance(source, Path) else ""
        raise InputError(f"{source}{line}: not valid YAML ({getattr(error, 'problem', error)})") from None


def _tag(node: Any) -> str | None:
    return getattr(getattr(node, "tag", None), "value", None)


def plain(node: Any) -> Any:
    """A YAML tree as JSON-like data. Comments, layout and the spelling of numbers are gone; tags stay."""
    if isinstance(node, Mapping):
        value: Any = {str(key): plain(item) for key, item in node.items()}
    elif isinstance(node, list):
        value = [plain(item) for item in node]
    elif isinstance(node, TaggedScalar):
        value = node.value
    elif isinstance(node, bool | ScalarBoolean) or node is None:
        value = None if node is None else bool(node)
    elif isinstance(node, int | float):
        value = int(node) if isinstance(node, int) or node.is_integer() else float(node)
    else:
        value = str(node)
    return {tag: value} if (tag := _tag(node)) else value


def _references(node: Any) -> set[str]:
    return set(re.findall(r"<(\w+)[^<>]*>", repr(plain(node))))


def _exact_floats(node: Any) -> Any:
    """ruamel writes a float back in its original layout, which can drop digits."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            node[key] = _exact_floats(node[key])
    return float(node) if isinstance(node, float) else node


def _override(old: Any, new: Any) -> Any:
    """A plain mapping updates a mapping. Anything else replaces it, so that `!new:B` does replace `!new:A`."""
    if not (isinstance(old, dict) and isinstance(new, Mapping)) or _tag(new):
        return new
    for key, value in new.items():
        old[key] = _override(old.get(key), value)
    return old


@dataclass(frozen=True)
class Settings:
    path: Path
    recipe: Any  # the `Recipe` class that the YAML names
    keys: RunKeys
    source: str  # the YAML with overrides applied, which can be run again
    text: str  # the same with references resolved
    values: dict[str, Any]  # the same, as plain data
    overridden: frozenset[str]
    uses: Mapping[str, set[str]]  # the keys that each entry refers to

    @property
    def accepted(self) -> set[str]:
        """The keys that an override may name."""
        return _read_by(self.recipe).union(*self.uses.values())

    def only_scores(self, key: str) -> bool:
        """Whether a trained model can be tested under another value of `key`, as with a tolerance."""
        users = [name for name, keys in self.uses.items() if key in keys]
        if key in _read_by(self.recipe):
            return key in self.recipe.scoring_keys
        return bool(users) and all(map(self.only_scores, users))

    def build(self) -> dict[str, Any]:
        """Makes the YAML's objects, after seeding."""
        from speechbrain.utils.seed import seed_everything

        seed_everything(self.keys.seed, verbose=False)
        try:
            with parameter_limit():
                return load_hyperpyyaml(self.text)
        except (InputError, TypeError, ValueError, ImportError) as error:
            raise InputError(f"{self.path}: {': '.join(map(str, error.args))}") from None

    def identity(self) -> dict[str, Any]:
        """The values that decide what training computes. A key at its default counts as absent."""
        keys = type(self.keys)
        values = {name: value for name, value in self.values.items() if name not in keys.model_fields}
        return values | self.keys.model_dump(mode="json", exclude=keys.paths() | keys.unhashed, exclude_defaults=True)


def _read_by(recipe: Any) -> set[str]:
    return {"recipe", *recipe.Keys.model_fields, *recipe.objects, *recipe.optional_objects}


def _recipe(path: Path, tree: Any) -> Any:
    tag = _tag(tree.get("recipe")) if isinstance(tree, dict) else None
    recipe = pydoc.locate(tag.removeprefix("!name:")) if tag else None
    if not hasattr(recipe, "Keys"):
        raise InputError(f"{path}: not a training YAML, which has a line such as 'recipe: !name:module.Class'")
    return recipe


def load_settings(name: str | Path, overrides: Mapping[str, Any] | None = None, quick: bool = False) -> Settings:
    """With `quick`, the values under the YAML's key of that name apply before `overrides`."""
    path, overrides, yaml = find_yaml(name), overrides or {}, YAML()
    yaml.width = 10_000
    with yaml_errors(path):
        tree = yaml.load(read_text(path))
    recipe = _recipe(path, tree)
    shrunk: Any = tree.pop("quick", None) or {}
    if not isinstance(shrunk, dict):
        raise InputError(f"{path}: quick must be a mapping of keys to values")
    used = _read_by(recipe) | _references(tree)
    part: Any
    for part in (tree, shrunk):
        for key in (key for key in part if key not in used and not str(key).startswith("__")):
            raise InputError(f"{path}:{part.lc.key(key)[0] + 1}: nothing uses '{key}'{suggestion(str(key), used)}")
    if quick:
        tree.update({key: _override(tree.get(key), value) for key, value in shrunk.items()})

    for key, value in overrides.items():
        if isinstance(value, Typed):
            with yaml_errors(f"--{key}"):
                value = str(value) if key in recipe.Keys.verbatim() else yaml.load(str(value))
        tree[key] = _override(tree.get(key), str(value) if isinstance(value, Path) else value)
    used = _read_by(recipe) | _references(tree)
    for key in overrides:
        if key not in used:
            raise InputError(f"--{key}: {path} uses no such key{suggestion(key, used)}")
    if missing := [name for name in recipe.objects if name not in tree]:
        raise InputError(f"{path}: the key '{missing[0]}' is missing")

    uses = {key: _references(node) for key, node in tree.items()}
    stream = io.StringIO()
    stream.name = str(path)  # `!include` looks beside it
    yaml.dump(_exact_floats(tree), stream)
    stream.seek(0)
    try:
        text = resolve_references(stream).getvalue()
        values = plain(yaml.load(text))
        keys = recipe.Keys.model_validate(values)
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {explain(error, used)}") from None
    except (ValueError, RecursionError, ZeroDivisionError) as error:
        raise InputError(f"{path}: {error}") from None
    return Settings(path, recipe, keys, stream.getvalue(), text, values, frozenset(overrides), uses)
