"""Arguments checked against their annotations, with messages that a YAML's author can act on."""

import functools
import inspect
from collections.abc import Iterable
from typing import Any, TypeVar

import pydantic

from singlab.errors import InputError, suggestion

Part = TypeVar("Part", bound=type)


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
