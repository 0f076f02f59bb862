"""The YAML keys that a user's own Brain or recipe reads, found in its code so that a misspelt one is still caught."""

import dis
import inspect
import itertools
import sys
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from singlab.code import FRAMEWORKS, OWN


def _is_users(definition: Any) -> bool:
    package = str(getattr(definition, "__module__", "")).partition(".")[0]
    return package == "__main__" or package not in {*OWN, *FRAMEWORKS, *sys.stdlib_module_names}


def _codes(classes: Iterable[type]) -> Iterator[CodeType]:
    """The code of the user's methods, of what is nested in them, and of the user's functions that they call."""
    pending = [member for cls in classes for base in cls.__mro__ if _is_users(base) for member in vars(base).values()]
    seen = set()
    while pending:
        member = pending.pop()
        function = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "__func__", member))
        if inspect.isfunction(function) and function not in seen and _is_users(function):
            seen.add(function)
            codes = [function.__code__]
            for code in codes:
                codes += filter(inspect.iscode, code.co_consts)
                pending += [function.__globals__.get(name) for name in code.co_names]
                yield code


def own_keys(classes: Iterable[type]) -> tuple[set[str], set[str]]:
    """The keys that the classes surely read, as in `self.hparams.my_weight`; and all the names that they mention."""
    read, mentioned = set(), set()
    for code in _codes(classes):
        mentioned |= {*code.co_names, *(value for value in code.co_consts if isinstance(value, str))}
        for first, second in itertools.pairwise(step.argval for step in dis.get_instructions(code)):
            if first == "hparams" and isinstance(second, str):
                read.add(second)
    return read, mentioned
