"""Errors that a user can mend, and how a program reports them."""

import difflib
import io
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A bad file, setting or option. The message names it and the cause; no traceback is needed."""


class Problems:
    """Collects `InputError`s, so that a user hears of all of them at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        self.messages.extend(message.splitlines())

    @contextmanager
    def collect(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(f"{prefix}{error}")

    def raise_any(self, footer: str = "") -> None:
        if self.messages:
            raise InputError("\n".join([*self.messages, footer]).strip())


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A 'did you mean' clause to append to a message, or nothing."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" (did you mean '{close[0]}'?)" if close else ""


@contextmanager
def console() -> Iterator[None]:
    """Wraps a program: progress goes to standard error, and a user's error ends it without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not lose results
    handler = logging.StreamHandler()
    loggers = [logging.getLogger(name) for name in ("singlab", "pmsing", "tgcritic")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        yield
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        print(f"error: {message}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(130) from None
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True
