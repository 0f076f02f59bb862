"""From `data_folder` to a checked corpus."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pmsing.data.clips import read_clips
from pmsing.data.corpus import Corpus, Reading
from pmsing.data.pmsing import read_song_layout, read_utterance_layout
from pmsing.labels import vocabulary
from singlab.cache import Cache
from singlab.corpora import corpus_name, settle
from singlab.errors import InputError, Problems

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
    settle(reading.problems, folder, skip_bad_files)
    if twice := [name for name, count in Counter(u.id for u in corpus.utterances).items() if count > 1]:
        raise InputError(f"{folder}: holds the utterance {twice[0]} twice")
    if not any(utterance.events for utterance in corpus.utterances):
        raise InputError(f"{folder}: holds no breathy, neutral or pressed singing")
    return replace(corpus, name=corpus_name(corpus.name, (u.recording.path for u in corpus.utterances)))
