"""Names for the parts of a model, so that a model folder needs no import path and runs no code."""

import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from singlab.errors import InputError, suggestion

Part = TypeVar("Part", bound=type)
_PARTS: dict[str, type] = {}


def explain(error: pydantic.ValidationError, known: Iterable[str]) -> str:
    """pydantic's findings, a short line each."""
    lines = []
    for item in error.errors():
        unknown = item["type"] in ("unexpected_keyword_argument", "extra_forbidden")
        named = unknown or item["type"].startswith("missing")
        key = str(item["loc"][-1 if named else 0]) if item["loc"] else ""
        if unknown:
            lines.append(f"unknown key '{key}'{suggestion(key, known)}")
        elif named:
            lines.append(f"the key '{key}' is missing")
        else:
            cause = item["msg"].removeprefix("Value error, ").replace("Input should", "should")
            lines.append(f"{key}: {cause}, not {repr(item['input'])[:60]}" if key else cause)
    return "; ".join(lines)


def checked(cls: Part) -> Part:
    """Makes a class check its arguments against their annotations, and keep them as `arguments`."""
    init = cls.__init__  # type: ignore[misc]
    signature = inspect.signature(init)

    @functools.wraps(init)
    def bind(*args: Any, **kwargs: Any) -> inspect.BoundArguments:
        return signature.bind(*args, **kwargs)

    validate = pydantic.validate_call(bind)

    @functools.wraps(init)
    def checked_init(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            bound = validate(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            raise InputError(f"{cls.__name__}: {explain(error, signature.parameters)}") from None
        bound.apply_defaults()
        init(*bound.args, **bound.kwargs)
        self.arguments = dict(list(bound.arguments.items())[1:])

    cls.__init__ = checked_init  # type: ignore[misc]
    return cls


def register(name: str) -> Callable[[Part], Part]:
    """Names a front end, network or decoder. Its arguments must be plain: numbers, text, lists."""

    def decorate(cls: Part) -> Part:
        if name in _PARTS and _PARTS[name].__module__ != cls.__module__:
            raise InputError(f"{cls.__module__}: the name '{name}' is taken by {_PARTS[name].__module__}")
        _PARTS[name] = checked(cls)
        return cls

    return decorate


def describe(part: Any) -> dict[str, Any]:
    """What `build` needs to make the part again."""
    name = next((name for name, cls in _PARTS.items() if type(part) is cls), None)
    if name is None:
        raise InputError(f"{type(part).__name__} cannot be saved: give it a name with @singlab.registry.register")
    return {"name": name, "arguments": pydantic.TypeAdapter(dict).dump_python(part.arguments, mode="json")}


def build(description: Mapping[str, Any]) -> Any:
    if (name := description["name"]) not in _PARTS:
        raise InputError(f"no model part is named '{name}'; load the file that defines it with --import FILE")
    return _PARTS[name](**description["arguments"])


def import_file(path: Path) -> None:
    """Runs a user's Python file, which YAML can then name by its stem, as in `!new:my_model.MyNet`."""
    if not path.is_file() or path.suffix != ".py":
        raise InputError(f"{path}: no such Python file")
    if (loaded := sys.modules.get(path.stem)) is not None:
        if Path(getattr(loaded, "__file__", None) or "").resolve() != path.resolve():
            raise InputError(f"{path}: a module named '{path.stem}' exists already; rename the file")
        return
    spec = importlib.util.spec_from_file_location(path.stem, path.resolve())
    assert spec is not None and spec.loader is not None
    sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[path.stem])
