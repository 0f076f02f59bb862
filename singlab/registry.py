"""Names for the parts of a model, so that a model folder needs no import path and runs no code."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import pydantic

from singlab.errors import InputError
from singlab.validation import Part, checked

N_CLASSES = "n_classes"  # an argument that follows from the model's labels, and so is not stored
_PARTS: dict[str, type] = {}


def register(name: str) -> Callable[[Part], Part]:
    """Names a front end, network or decoder. Its arguments must be plain: numbers, text, lists.

    Parameters
    ----------
    name
        What a model folder stores in place of an import path.

    Examples
    --------
    >>> @register("no_segments")
    ... class NoSegments:
    ...     def __init__(self, verbose: bool = False) -> None: ...
    >>> describe(NoSegments())
    {'name': 'no_segments', 'arguments': {'verbose': False}}
    """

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
    arguments = {key: value for key, value in part.arguments.items() if key != N_CLASSES}
    arguments |= getattr(part, "stored_arguments", {})  # what the part has worked out, in place of what it was given
    return {"name": name, "arguments": pydantic.TypeAdapter(dict).dump_python(arguments, mode="json")}


def build(description: Mapping[str, Any], n_classes: int) -> Any:
    if (name := description["name"]) not in _PARTS:
        raise InputError(f"no model part is named '{name}'; load the file that defines it with --import FILE")
    takes_classes = N_CLASSES in inspect.signature(_PARTS[name]).parameters
    return _PARTS[name](**description["arguments"] | ({N_CLASSES: n_classes} if takes_classes else {}))
