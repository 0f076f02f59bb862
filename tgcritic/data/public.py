"""PESnQ-DS and NUS48E as published, rated by the TG-Critic authors' sheets. Both are for testing only."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache, Recording
from singlab.io.corpora import read_each
from singlab.io.files import find_files
from tgcritic.data.corpus import Corpus, Reading, Song
from tgcritic.data.ratings import Rating, read_ratings, sheet_name

# The sheet names a song by a word of its title or lyrics, and NUS48E by its number: these, from 1.
NUS48E_SONGS = (
    *("edelweiss", "doremi", "jinglebell", "silentnight", "lateevening", "moonriver", "rain", "ihaveadream"),
    *("lovemetender", "star", "sunshine", "littlelove", "wing", "lemontree", "canyoufeel", "faraway"),
    *("seasoninthesun", "little", "river", "ocean"),
)


def find_sheet(home: Path, sheet: str) -> Path:
    if (path := next((p for p in find_files(home, {".csv"}) if p.name == sheet), None)) is None:
        raise InputError(
            f"{home}: holds no {sheet}. Get it from github.com/YuejieGao/TG-CRITIC, and put it there or name "
            "its folder with --sheets_folder."
        )
    return path


def _read_sheet(name: str, folder: Path, reading: Reading, audio_of: Callable[[str, str], Recording]) -> Corpus:
    path = find_sheet(reading.sheets_folder or folder, f"Algo_Label_on_{name}.csv")

    def read(rating: Rating) -> list[Song]:
        try:
            return [replace(Song.rated(rating, audio_of(*sheet_name(rating.path))), split="test")]
        except InputError as error:
            raise InputError(f"{rating.place}: {rating.path}: {error}") from None

    return Corpus(name, tuple(read_each(read, read_ratings(path, reading.problems), reading.problems)))


def _joined(parts: Sequence[Path], cache: Cache) -> Recording:
    recordings = [cache.recording(path) for path in parts]
    rate = min(recording.sample_rate for recording in recordings)

    def join(folder: Path) -> None:
        write_wav(folder / "joined.wav", np.concatenate([Audio(path).read(rate) for path in parts]), rate)

    return cache.recording(cache.generated("joined", [r.digest for r in recordings], join) / "joined.wav")


def read_pesnq(folder: Path, reading: Reading) -> Corpus | None:
    """`<song>/<SINGER>/<SINGER>_<n>.wav`. A performance's files are joined in numeric order."""
    parts: dict[tuple[str, str], list[tuple[int, Path]]] = {}
    for path in find_files(folder, {".wav"}):
        song, singer = path.parent.parent.name.casefold(), path.parent.name
        if song in ("edelweiss", "ihaveadream") and (match := re.fullmatch(r"[A-Z]{4}_(\d+)", path.stem)):
            parts.setdefault((song, singer), []).append((int(match[1]), path))

    def audio_of(song: str, singer: str) -> Recording:
        if (song, singer) not in parts:
            raise InputError(f"{folder} has no files of this performance")
        return _joined([path for _, path in sorted(parts[song, singer])], reading.cache)

    return _read_sheet("PESnQ-DS", folder, reading, audio_of) if parts else None


def read_nus48e(folder: Path, reading: Reading) -> Corpus | None:
    """`<SINGER>/sing/<number>.wav`."""
    sung = [path for path in find_files(folder, {".wav"}) if path.parent.name == "sing" and path.stem.isdecimal()]
    files = {(int(path.stem), path.parent.parent.name): path for path in sung}

    def audio_of(song: str, singer: str) -> Recording:
        number = NUS48E_SONGS.index(song) + 1 if song in NUS48E_SONGS else 0
        if (number, singer) not in files:
            raise InputError(f"{folder} has no {singer}/sing/{number:02}.wav")
        return reading.cache.recording(files[number, singer])

    return _read_sheet("NUS48E", folder, reading, audio_of) if files else None
