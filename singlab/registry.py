"""Names for the parts of a model, so that a model folder needs no import path and runs no code."""

from collections.abc import Callable, Mapping
from typing import Any

import pydantic

from singlab.errors import InputError
from singlab.validation import Part, checked

_PARTS: dict[str, type] = {}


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
