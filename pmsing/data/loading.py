"""From `data_folder` to a checked corpus."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pmsing.data.clips import read_clips
from pmsing.data.corpus import Corpus, Reading
from pmsing.data.pmsing import read_song_layout, read_utterance_layout
from pmsing.labels import MODES, vocabulary
from singlab.errors import InputError, Problems
from singlab.io.cache import Cache
from singlab.io.corpora import Readers, corpus_name, log_faults

READERS = Readers([read_utterance_layout, read_song_layout, read_clips])
register_corpus = READERS.register
EXPECTED = (
    "PMSing_<singer>_corrected.json files, audio files beside annotation files of the same name, or clips named as in "
    "VocalSet, Proutskova, Rouas or Yesiler"
)


def load_corpus(
    folder: Path,
    cache: Cache,
    label_map: Mapping[str, str] | None = None,
    skip_bad_files: bool = False,
    labels: Sequence[str] = MODES,
    find_copies: bool = True,
) -> Corpus:
    """Reads and checks every file. One `InputError` lists all the faults."""
    reading = Reading(cache, vocabulary(label_map, labels), Problems(), find_copies)
    corpus = READERS.read(folder, reading, skip_bad_files, EXPECTED)
    if twice := [name for name, count in Counter(u.id for u in corpus.utterances).items() if count > 1]:
        raise InputError(f"{folder}: holds the utterance {twice[0]} twice")
    if not any(utterance.events for utterance in corpus.utterances):
        raise InputError(f"{folder}: holds no singing with any of the labels {', '.join(labels)}")
    log_faults(utterance.recording for utterance in corpus.utterances)
    return replace(corpus, name=corpus_name(corpus.name, (u.recording.path for u in corpus.utterances)))
