"""From `data_folder` to a checked corpus."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pmsing.data.clips import read_clips
from pmsing.data.corpus import Corpus, Reading
from pmsing.data.pmsing import read_song_layout, read_utterance_layout
from pmsing.labels import vocabulary
from singlab.cache import Cache
from singlab.errors import InputError, Problems

logger = logging.getLogger(__name__)

SYNTHETIC = "synthetic"
SYNTHETIC_MARKER = "synthetic.json"  # beside each of its manifests, so that a copy is still known for what it is

Reader = Callable[[Path, Reading], Corpus | None]
READERS: list[Reader] = [read_utterance_layout, read_song_layout, read_clips]


def register_corpus(reader: Reader) -> Reader:
    """Adds a reader, which is asked first and returns None for a folder that is not its own."""
    READERS.insert(0, reader)
    return reader


def load_corpus(
    folder: Path, cache: Cache, label_map: Mapping[str, str] | None = None, skip_bad_files: bool = False
) -> Corpus:
    """Reads and checks every file. One `InputError` lists all the faults."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    reading = Reading(cache, vocabulary(label_map), Problems())
    corpus = next(filter(None, (read(folder, reading) for read in READERS)), None)
    if corpus is None:
        raise InputError(
            f"{folder}: holds no corpus. Expected PMSing_<singer>_corrected.json files, audio files beside "
            "annotation files of the same name, or clips named as in VocalSet, Proutskova, Rouas or Yesiler."
        )
    faults = reading.problems.messages
    if skip_bad_files and faults:
        logger.warning("Left out:\n%s", "\n".join(faults))
    else:
        reading.problems.raise_any(f"{len(faults)} problem(s) in {folder}.")
    if twice := [name for name, count in Counter(u.id for u in corpus.utterances).items() if count > 1]:
        raise InputError(f"{folder}: holds the utterance {twice[0]} twice")
    if not any(utterance.events for utterance in corpus.utterances):
        raise InputError(f"{folder}: holds no breathy, neutral or pressed singing")

    parents = {utterance.recording.path.parent for utterance in corpus.utterances}
    if marked := sum((parent / SYNTHETIC_MARKER).exists() for parent in parents):
        return replace(corpus, name=SYNTHETIC if marked == len(parents) else f"{corpus.name}, partly {SYNTHETIC}")
    return corpus
