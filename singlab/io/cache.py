"""What is worth computing once: facts about audio files, their features, and generated corpora.

Every entry is keyed by content and settings and written atomically, so jobs may share a cache.
"""

import functools
import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.files import atomic, digest, file_digest, remove_partials, require_file, write_json
from singlab.io.fingerprints import fingerprint

_PARSING = threading.Lock()


@dataclass(frozen=True)
class Recording:
    """An audio file that has been decoded from end to end."""

    path: Path
    digest: str  # of the file's bytes
    sample_rate: int
    duration: float
    fingerprint: str  # of its samples: see `singlab.io.fingerprints`
    faults: tuple[str, ...] = ()  # what is missing from it or skipped


def _save_blocks(path: Path, blocks: Iterable[np.ndarray]) -> None:
    """Saves their concatenation without holding it. NumPy leaves room in the header for the length to grow."""
    with path.open("wb") as file:
        header: dict[str, Any] = {}
        for block in map(np.ascontiguousarray, blocks):
            if header:
                header["shape"] = (header["shape"][0] + len(block), *block.shape[1:])
            else:
                np.lib.format.write_array_header_1_0(file, header := np.lib.format.header_data_from_array_1_0(block))
            file.write(block.data)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)


def mapped(path: Path) -> np.ndarray:
    """A cached array, read as it is used. Python 3.11 can crash if two threads parse a file's header at once."""
    with _PARSING:
        return np.load(path, mmap_mode="r")


@functools.cache
def _decoder() -> str:
    return code_digest([fingerprint])  # which takes in all that reads audio


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def recording(self, path: Path) -> Recording:
        """Checks a file. One that has not been touched since the last check is not read again."""
        stat = require_file(path).stat()
        key = digest([_decoder(), path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])
        entry = self.folder / "audio" / f"{key}.json"
        try:
            facts = json.loads(entry.read_bytes())
        except (FileNotFoundError, ValueError):
            audio = Audio(path)
            facts = {"digest": file_digest(path), "sample_rate": audio.sample_rate, "fingerprint": fingerprint(audio)}
            facts |= {"duration": audio.seconds_read, "faults": [f.removeprefix(audio.name) for f in audio.faults]}
            write_json(entry, facts)
        return Recording(path, **facts | {"faults": tuple(f"{path}{fault}" for fault in facts["faults"])})

    def features(
        self,
        recording: Recording,
        settings: Any,
        compute: Callable[[Audio], Iterable[np.ndarray]],
        audio: Callable[[], Audio] | None = None,
    ) -> Path:
        """The `.npy` file of a recording's features. `settings` must hold all that `compute` depends on.

        `audio` opens the recording, for a caller that wants several features from one decoding.
        """
        entry = self.folder / "features" / digest([_decoder(), settings]) / f"{recording.digest}.npy"
        try:
            mapped(entry)
        except (FileNotFoundError, ValueError, EOFError):  # absent, or cut short by a power failure
            with atomic(entry) as partial:
                _save_blocks(partial, compute(audio() if audio else Audio(recording.path)))
        return entry

    def generated(self, name: str, settings: Any, make: Callable[[Path], None]) -> Path:
        """A folder that `make` fills once, however many jobs ask at the same time."""
        home = self.folder / name / digest(settings)
        entry = home / "data"
        if not entry.is_dir():
            home.mkdir(parents=True, exist_ok=True)
            with FileLock(home / "lock"):
                if not entry.is_dir():
                    remove_partials(home)
                    with atomic(entry) as partial:
                        partial.mkdir()
                        make(partial)
        return entry
