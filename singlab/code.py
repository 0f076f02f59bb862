"""Hashes of the code that a result follows from, so that an edit is never answered with an old result."""

import ast
import functools
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from singlab.io.files import digest

OWN = ("singlab", "pmsing", "tgcritic")
# Modules that only show results, or word messages. Nothing that they do reaches a weight or a score.
PRESENTATION = ("singlab.errors", "singlab.tables.figures", "singlab.io.text_table", "pmsing.plots")
FRAMEWORKS = ("torch", "speechbrain", "numpy", "transformers")  # too large to hash


@functools.cache
def _file(module: str) -> Path | None:
    """A module's source, found without running it."""
    top, parent = module.partition(".")[0], module.rpartition(".")[0]
    if top in sys.stdlib_module_names - {"__main__"} or top in FRAMEWORKS or module in PRESENTATION:
        return None
    if (loaded := sys.modules.get(module)) is not None:
        origin = getattr(loaded, "__file__", None)
    elif parent:
        home = _file(parent)
        spec = PathFinder.find_spec(module, [str(home.parent)]) if home and home.stem == "__init__" else None
        origin = spec and spec.origin
    else:
        origin = getattr(importlib.util.find_spec(module), "origin", None)
    return Path(origin).resolve() if origin and Path(origin).suffix == ".py" and Path(origin).is_file() else None


def _is_followed(module: str) -> bool:
    """True for singlab's modules and a user's own, and false for installed libraries."""
    top = module.partition(".")[0]
    if top not in OWN and (path := _file(top)) and {"site-packages", "dist-packages"} & set(path.parts):
        return False
    return _file(module) is not None


@functools.cache
def _parse(module: str) -> tuple[str, list[tuple[str, str, str]]]:
    """A hash that ignores comments, docstrings and layout; and the imports, as (module, name, name here)."""
    path = _file(module)
    assert path is not None
    tree, package = ast.parse(path.read_bytes()), module if path.stem == "__init__" else module.rpartition(".")[0]
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
        elif isinstance(node, ast.Import):
            imports += [(alias.name, "*", "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imports += [(source, alias.name, alias.asname or alias.name) for alias in node.names]
    return digest(ast.unparse(tree)), imports


def _defining(module: str, name: str) -> str:
    """The module that `from module import name` leads to. A package that passes the name on is looked through."""
    if not _is_followed(module) or (path := _file(module)) is None or path.stem != "__init__" or name == "*":
        return module
    for source, original, here in _parse(module)[1]:
        if here == name and source != module:
            return _defining(source, original)
    return f"{module}.{name}" if _file(f"{module}.{name}") else module


def _definitions(part: Any) -> Iterator[Any]:
    """The classes and functions behind anything that a YAML can make."""
    if isinstance(part, functools.partial):
        yield from _definitions([part.func, *part.args, *part.keywords.values()])
    elif isinstance(part, Mapping | list | tuple):
        for item in part.values() if isinstance(part, Mapping) else part:
            yield from _definitions(item)
    elif inspect.isroutine(part):
        yield part
    elif isinstance(part, type):
        yield from part.__mro__
    else:
        for inner in part.modules() if hasattr(part, "parameters") else [part]:
            yield from type(inner).__mro__


def script_hash() -> str | None:
    """Of the program that is running, if it is a file."""
    return _parse("__main__")[0] if _file("__main__") else None


def code_hashes(parts: Iterable[Any], modules: Iterable[str] = ()) -> dict[str, str]:
    """A hash for each of `modules`, each module that defines one of `parts`, and all that they import."""
    hashes: dict[str, str] = {}
    pending = list(modules)
    for definition in _definitions(list(parts)):
        pending.append(module := getattr(definition, "__module__", None) or "builtins")
        if module == "__main__" and _file(module) is None:  # typed into a notebook
            hashes[definition.__qualname__] = _typed_in(definition)
    while pending:
        if (module := pending.pop()) not in hashes and _file(module) is not None:
            hashes[module], imports = _parse(module)
            if _is_followed(module):
                pending += filter(_is_followed, (_defining(source, name) for source, name, _ in imports))
    return dict(sorted(hashes.items()))


def _typed_in(definition: Any) -> str:
    def steps(code: Any) -> Any:
        return [code.co_code, code.co_names, *map(steps, code.co_consts)] if inspect.iscode(code) else repr(code)

    members = vars(definition).values() if isinstance(definition, type) else [definition]
    return digest([steps(inspect.unwrap(member).__code__) for member in members if inspect.isfunction(member)])


def code_digest(parts: Iterable[Any]) -> str:
    """Changes when any code that `parts` can reach does, libraries aside."""
    return digest(sorted(code_hashes(parts).values()))
