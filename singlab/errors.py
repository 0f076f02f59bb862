"""Errors that a user can mend, and how a program reports them."""

import difflib
import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress


class InputError(Exception):
    """A bad file, setting or option. The message names it and the cause; no traceback is needed.

    Examples
    --------
    >>> pmsing.Detector.load()("absent.wav")
    Traceback (most recent call last):
    singlab.errors.InputError: absent.wav: no such file
    """


class NotSoloSinging(InputError):
    """A recording that holds something else.

    Parameters
    ----------
    message
        Names the recording and what was found.
    kind
        A tone, instruments, accompanied singing or speech.

    Examples
    --------
    >>> try:
    ...     pmsing.Detector.load()(np.sin(np.arange(48000) / 5), 16000)
    ... except singlab.NotSoloSinging as error:
    ...     print(error.kind)
    a tone
    """

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Turns what the system says of `file`, such as that its name is too long, into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None


class Problems:
    """Collects `InputError`s and the system's errors, so that a user hears of all of them at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        self.messages.extend(message.splitlines())

    @contextmanager
    def collect(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.add(prefix + describe_error(error))

    def raise_any(self, footer: str = "") -> None:
        if self.messages:
            raise InputError("\n".join([*self.messages, footer]).strip())


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    names = list(map(str, items))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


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
        try:
            yield
        finally:
            sys.stdout.flush()  # here, where a full disk or a closed pipe is still reported
    except (InputError, OSError, MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or re.search("out of memory|can't allocate memory", str(error)):
            message = "out of memory; try a smaller batch_size or model"
        elif isinstance(error, RuntimeError):
            raise
        else:
            message = describe_error(error)
        print(f"error: {message}", file=sys.stderr)
        with suppress(OSError):
            try:
                sys.stdout.flush()
            except OSError:
                sys.stdout.close()  # or Python would try again as it exits, and print a traceback
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise SystemExit(130) from None
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True
