"""Singing with no labels, as utterances of a length that suits a batch."""

import math
from pathlib import Path

from pmsing.data.corpus import Utterance
from singlab.audio import AUDIO_SUFFIXES
from singlab.cache import Cache
from singlab.corpora import read_each
from singlab.errors import InputError, Problems
from singlab.files import find_files

PIECE_SECONDS = 6.0


def read_unlabelled(folder: Path, cache: Cache) -> list[Utterance]:
    """Every audio file below `folder`, of any length, in even pieces. Annotation files are never opened."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    problems = Problems()

    def read(path: Path) -> list[Utterance]:
        recording, song = cache.recording(path), path.relative_to(folder).as_posix()
        count = math.ceil(recording.duration / PIECE_SECONDS)
        edges = [round(recording.duration * i / count, 2) for i in range(count)] + [recording.duration]
        pieces = enumerate(zip(edges, edges[1:], strict=False))
        return [Utterance(f"unlabelled:{song}:{i}", "", song, recording, a, b - a, (), "train") for i, (a, b) in pieces]

    utterances = read_each(read, find_files(folder, AUDIO_SUFFIXES), problems)
    problems.raise_any()
    if not utterances:
        raise InputError(f"{folder}: holds no audio files")
    return utterances
