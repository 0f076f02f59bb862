"""A HyperPyYAML file as a tree, before any of its objects are made: its `base`, its references and its overrides."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarbool import ScalarBoolean

from singlab.errors import InputError, suggestion
from singlab.io.files import read_text


class Typed(str):
    """An override as typed on a command line, not yet read as YAML."""


def shipped_yamls() -> Path:
    """In the installed package, or else in the clone."""
    package = Path(__file__).parents[1]
    return package / "hparams" if (package / "hparams").is_dir() else package.parent / "hparams"


def find_yaml(name: str | Path, beside: Path | None = None) -> Path:
    """A path, from `beside` or from here; or the name of one of singlab's files, such as `tables/pnet_table2`."""
    bundled = shipped_yamls()
    places = [(beside or Path()) / name, Path(name), bundled / f"{name}.yaml", (beside or Path()) / f"{name}.yaml"]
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


def tag_of(node: Any) -> str | None:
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
    return {tag: value} if (tag := tag_of(node)) else value


def references(node: Any) -> set[str]:
    return set(re.findall(r"<(\w+)[^<>]*>", repr(plain(node))))


def _exact_floats(node: Any) -> Any:
    """ruamel writes a float back in its original layout, which can drop digits."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            node[key] = _exact_floats(node[key])
    return float(node) if isinstance(node, float) else node


def override(old: Any, new: Any) -> Any:
    """A plain mapping updates a mapping. Anything else replaces it, so that `!new:B` does replace `!new:A`."""
    if not (isinstance(old, dict) and isinstance(new, Mapping)) or tag_of(new):
        return new
    for key, value in new.items():
        old[key] = override(old.get(key), value)
    return old


def closure(roots: Iterable[str], uses: Mapping[str, set[str]]) -> set[str]:
    """These keys, and all that they refer to at any remove."""
    found, pending = set(), list(roots)
    while pending:
        if (key := pending.pop()) not in found:
            found.add(key)
            pending += uses.get(key, ())
    return found


def read_tree(path: Path, derived: tuple[Path, ...] = ()) -> tuple[Any, dict[str, str]]:
    """The file laid over its `base`; and the file and line of each key that it states itself."""
    with yaml_errors(path):
        tree = YAML().load(read_text(path))
    if not isinstance(tree, dict):
        raise InputError(f"{path}: not a training YAML, which is a mapping of keys to values")
    if not isinstance(quick := tree.get("quick") or {}, dict):
        raise InputError(f"{path}: quick must be a mapping of keys to values")
    part: Any
    places: dict[str, str] = {}
    for part in (quick, tree):
        places |= {key: f"{path}:{part.lc.key(key)[0] + 1}" for key in part if key not in ("base", "quick")}
    if (name := tree.pop("base", None)) is None:
        return tree, places
    try:
        base = find_yaml(str(name), path.parent)
    except InputError as error:
        raise InputError(f"{path}: base: {error}") from None
    if base.resolve() in derived:
        raise InputError(f"{path}: base: {base} starts from this file in turn")
    merged, base_places = read_tree(base, (*derived, path.resolve()))
    # A key of the base's may fall out of use here. Only one that the base itself never used is still checked.
    served = references(merged) if "recipe" not in tree else set(base_places)
    unused = {key: place for key, place in base_places.items() if key not in served}
    merged.ca.comment = None  # the base's heading does not describe this file
    return override(merged, tree), unused | places


def dump(tree: Any, keys: Iterable[str], path: Path) -> io.StringIO:
    """The tree with these keys alone."""
    kept, stream, yaml = tree.copy(), io.StringIO(), YAML()
    for key in set(tree) - set(keys):
        del kept[key]
    stream.name, yaml.width = str(path), 10_000  # `!include` looks beside that path
    yaml.dump(_exact_floats(kept), stream)
    stream.seek(0)
    return stream
