"""Reading text, finding files, hashing, and writing so that a crash leaves the old file or the new."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from singlab.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
# Among all encodings, a short file with one accent or emoji is often taken for Korean or Cyrillic.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252, with plain newlines."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file")
        match = charset_normalizer.from_bytes(path.read_bytes(), threshold=10, cp_isolation=ENCODINGS).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if match is None:
        raise InputError(f"{path}: not a text file in UTF-8, UTF-16 or Windows-1252")
    return re.sub(r"\r\n?", "\n", str(match))


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from None


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files below `folder` in a fixed order, through links, less hidden ones such as macOS's `._song.wav`."""
    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in visited else sorted(f for f in folders if not f.startswith("."))
        if real not in visited:
            paths = (Path(parent, name) for name in names if not name.startswith("."))
            found += [path for path in paths if path.suffix.lower() in suffixes]
        visited.add(real)
    return sorted(found)


def digest(value: Any) -> str:
    """A hash of plain data that is the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _aside(path: Path) -> Path:
    return path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")


def remove(path: Path) -> None:
    """Deletes a file or folder if it exists. A folder leaves its place first, so none is seen half gone."""
    if path.is_dir():
        shutil.rmtree(path.rename(_aside(path)))
    else:
        path.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Clears what killed writers left in `folder`. The caller must hold the folder's lock."""
    for path in list(folder.glob(".partial-*")):
        remove(path)


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yields a path at which to write a file or folder, which takes the place of `path` once whole.

    `durable` also waits for the disk, so that the result outlives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _aside(path)
    try:
        yield partial
        if durable:
            for written in partial.iterdir() if partial.is_dir() else [partial]:
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")
