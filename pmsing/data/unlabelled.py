"""Singing with no labels, as utterances of a length that suits a batch."""

import itertools
import math
from pathlib import Path

from pmsing.data.corpus import Utterance
from singlab.io.cache import Cache
from singlab.io.corpora import read_recordings

PIECE_SECONDS = 6.0


def read_unlabelled(folder: Path, cache: Cache) -> list[Utterance]:
    """Every audio file below `folder`, of any length, in even pieces. Annotation files are never opened."""
    utterances = []
    for recording in read_recordings(folder, cache):
        song, count = recording.path.relative_to(folder).as_posix(), math.ceil(recording.duration / PIECE_SECONDS)
        edges = [round(recording.duration * i / count, 2) for i in range(count)] + [recording.duration]
        for i, (start, end) in enumerate(itertools.pairwise(edges)):
            utterances.append(Utterance(f"unlabelled:{song}:{i}", "", song, recording, start, end - start, (), "train"))
    return utterances
