"""What the readers of every corpus share: reporting all faults at once, and knowing synthetic data."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from singlab.audio import AUDIO_SUFFIXES
from singlab.cache import Cache, Recording
from singlab.errors import InputError, Problems
from singlab.files import find_files
from singlab.parallel import Item, Result, parallel_map

logger = logging.getLogger(__name__)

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


def read_recordings(folder: Path, cache: Cache) -> list[Recording]:
    """Every audio file below `folder`, checked."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    problems = Problems()
    recordings = read_each(lambda path: [cache.recording(path)], find_files(folder, AUDIO_SUFFIXES), problems)
    problems.raise_any()
    if not recordings:
        raise InputError(f"{folder}: holds no audio files")
    return recordings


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
