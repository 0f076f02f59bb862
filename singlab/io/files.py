"""Reading text, finding files, hashing, and writing so that a crash leaves the old file or the new."""

import hashlib
import json
import os
import re
import shutil
import stat
import unicodedata
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from singlab.errors import InputError, describe_error, naming

MAX_TEXT_BYTES = 256 * 2**20
MAX_NAME_BYTES = 255
# Among all encodings, a short file with one accent or emoji is often taken for Korean or Cyrillic.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits wins: by looks, short Cyrillic passes for the last
UNLISTED = (".", "__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information")  # how such folders' names start


class Text(str):
    """A file's text. Bytes that are not Unicode are read as Windows-1252, which garbles other alphabets."""

    is_unicode = True


def require_file(path: Path) -> Path:
    with naming(path), suppress(FileNotFoundError, NotADirectoryError, ValueError):  # the last is for a null byte
        if stat.S_ISREG(path.stat().st_mode):  # `is_file` hides every cause from Python 3.14 on
            return path
    raise InputError(f"{path}: no such file")


def read_text(path: Path) -> Text:
    """A text file in UTF-8, UTF-16 or Windows-1252, with plain newlines."""
    with naming(path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file")
        matches = charset_normalizer.from_bytes(path.read_bytes(), threshold=10, cp_isolation=ENCODINGS)
    if (match := min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)) is None:
        raise InputError(f"{path}: not a text file in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = Text(re.sub(r"\r\n?", "\n", str(match)))
    text.is_unicode = match.encoding != "cp1252"
    return text


def read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise InputError(f"{path}: the key '{key[:40]}' stands twice in one object")
        return result

    try:
        return json.loads(read_text(path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: not valid JSON (nested too deeply, or a number of thousands of digits)") from None


def name_key(name: str) -> str:
    """The same for names that differ only in case, or in how accents are stored, as macOS's do."""
    return unicodedata.normalize("NFC", name).casefold()


def on_disk(path: Path) -> Path:
    """`path` with its accents in the form that the disk has, if it has the file at all."""
    forms = (Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))
    return path if str(path).isascii() else next(filter(os.path.exists, [path, *forms]), path)


def find_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Files below `folder` in a fixed order, through links, less hidden ones and what macOS adds to an archive."""

    def refuse(error: OSError) -> None:
        if error.filename != str(folder) or folder.is_dir():
            raise InputError(describe_error(error))

    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in visited else sorted(f for f in folders if not f.startswith(UNLISTED))
        if real not in visited:
            paths = (Path(parent, name) for name in names if not name.startswith("."))
            found += [path for path in paths if suffixes is None or path.suffix.lower() in suffixes]
        visited.add(real)
    return sorted(found)


def digest(value: Any) -> str:
    """A hash of plain data that is the same on every machine."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def fitted_name(name: str, suffix: str) -> str:
    """A relative path. If its last part would be too long for a file's name, that is cut and ends in a hash."""
    folder, slash, stem = name.rpartition("/")
    if len(os.fsencode(stem + suffix)) > MAX_NAME_BYTES:
        stem = f"{os.fsencode(stem)[:200].decode(errors='ignore')}-{digest(stem)}"
    return folder + slash + stem + suffix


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
    except OSError as error:
        if not error.filename or ".partial-" in str(error.filename):  # a full disk names no file
            raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        raise
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, allow_nan=False) + "\n")
