"""What the readers of every corpus share: reporting all faults at once, and knowing synthetic data."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from singlab.errors import InputError, Problems
from singlab.io.audio import find_audio
from singlab.io.cache import Cache, Recording
from singlab.parallel import Item, Result, parallel_map

logger = logging.getLogger(__name__)

Reader = Callable[[Path, Any], Any]  # a folder and the task's `Reading` → its `Corpus`, or None
SYNTHETIC = "synthetic"
SYNTHETIC_MARKER = "synthetic.json"  # lies beside generated audio, so that a copy is still known for what it is


def read_each(read: Callable[[Item], Sequence[Result]], items: Sequence[Item], problems: Problems) -> list[Result]:
    """Reads items in parallel. One that raises `InputError` goes to `problems` and is left out."""

    def attempt(item: Item) -> tuple[Sequence[Result], Problems]:
        own = Problems()
        with own.collect():
            return read(item), own
        return [], own

    results = parallel_map(attempt, items, "checking")
    problems.messages += [message for _, own in results for message in own.messages]
    return [found for some, _ in results for found in some]


class Readers(list[Reader]):
    """A task's corpus readers, in the order in which they are asked."""

    def register(self, reader: Reader) -> Reader:
        """Adds a reader, which is asked first and returns None for a folder that is not its own."""
        self.insert(0, reader)
        return reader

    def read(self, folder: Path, reading: Any, skip_bad_files: bool, expected: str) -> Any:
        """The corpus of the first reader that knows the folder. One `InputError` lists all the faults."""
        require_folder(folder)
        corpus = next(filter(None, (read(folder, reading) for read in self)), None)
        if corpus is None:
            raise InputError(f"{folder}: holds no corpus. Expected {expected}.")
        settle(reading.problems, folder, skip_bad_files)
        return corpus


def require_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return folder


def read_recordings(folder: Path, cache: Cache) -> list[Recording]:
    """Every audio file below `folder`, checked."""
    paths, problems = find_audio(require_folder(folder)), Problems()
    recordings = read_each(lambda path: [cache.recording(path)], paths, problems)
    problems.raise_any()
    if not recordings:
        raise InputError(f"{folder}: holds no audio files")
    log_faults(recordings)
    return recordings


def log_faults(recordings: Iterable[Recording]) -> list[str]:
    """Names, and returns, what is missing from these files."""
    for fault in (faults := list(dict.fromkeys(fault for recording in recordings for fault in recording.faults))):
        logger.warning(fault)
    return faults


def settle(problems: Problems, folder: Path, skip_bad_files: bool) -> None:
    if skip_bad_files and problems.messages:
        logger.warning("Left out:\n%s", "\n".join(problems.messages))
    else:
        problems.raise_any(
            f"{len(problems.messages)} problem(s) in {folder}. Mend them, or train with --skip_bad_files=true."
        )


def corpus_name(name: str, audio: Iterable[Path]) -> str:
    """`name`, unless some or all of the audio is synthetic."""
    marked = [(parent / SYNTHETIC_MARKER).exists() for parent in {path.parent for path in audio}]
    return SYNTHETIC if all(marked) else f"{name}, partly {SYNTHETIC}" if any(marked) else name
