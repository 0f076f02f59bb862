"""Sets of single-mode clips (VocalSet, Proutskova, Rouas, Yesiler), known by their file names or folders."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pmsing.data.corpus import Corpus, Reading, Utterance, copies_among, relative_name
from pmsing.data.splicing import splice, sung_stretches
from pmsing.data.vocalset import parse_place, without_strays
from singlab.errors import InputError, some
from singlab.io.audio import AUDIO_SUFFIXES, find_audio
from singlab.io.cache import Cache
from singlab.io.files import find_files
from singlab.segments import Segment
from singlab.training.splits import UNUSED

logger = logging.getLogger(__name__)

_PITCH, _VOWEL = r"[a-h][#s]?\d[#s]?", r"[aeiouy]{1,2}"
_MODE = r"(?P<word>breathy|neutral|pressedta|pressed|flow)"
# `recording` is what takes of one note, or cuts of one file, have in common.
NAMES = {
    "Proutskova": rf"(?P<recording>{_PITCH}_{_VOWEL}_{_MODE})(_\d+)?(_norm)?",
    "Rouas": rf"(?P<recording>{_VOWEL}_{_PITCH}_{_MODE})(_\d+)?",
    "Yesiler": rf"(?P<pitch>{_PITCH})-(?P<word>[bnpf])\d?-(?P<vowel>{_VOWEL})\d?",
    "VocalSet": r"_?(?P<recording>(?P<singer>[fm]\d+)_+(long_tones?|[a-z]+)"
    r"(_[cf](?=_..))?_(?P<word>[a-z_]+?)(_[aeiou])?)(_(high|low)pitch.*|[ _]?\(?\d+\)?)?",
}
# VocalSet has techniques, not phonation modes. These are the nearest.
STAND_INS = {"belt": "pressed", "straight": "neutral"}


@dataclass(frozen=True)
class ClipName:
    collection: str
    singer: str
    recording: str
    word: str  # the mode or technique, as the name spells it


def parse_name(stem: str) -> ClipName | None:
    for collection, pattern in NAMES.items():
        if match := re.fullmatch(pattern, stem.strip().lower()):
            parts = match.groupdict()
            recording = parts.get("recording") or "{pitch}-{word}-{vowel}".format(**parts)
            # Some of VocalSet's names are out of order, as m1_straight_tone_scales_u is.
            word = next((w for w in stem.lower().split("_") if w in ("breathy", "vibrato", *STAND_INS)), parts["word"])
            return ClipName(collection, parts.get("singer", collection.lower()), recording, word)
    return None


def identify(path: Path) -> ClipName | None:
    take = parse_place(path)
    return ClipName("VocalSet", *take) if take else parse_name(path.stem)


class ClipCorpus(Corpus):
    """Its `utterances` are the clips. They are split first, then spliced, so no recording is on two sides."""

    def group(self, utterance: Utterance, split_by: str) -> tuple[str, str]:
        return f"{utterance.singer}/{utterance.song}", f"{utterance.singer}/{utterance.segments[0].label}"

    def arrange(self, splits: Mapping[str, str], cache: Cache, split_seed: int) -> list[Utterance]:
        pools = defaultdict(list)
        for clip in super().arrange(splits, cache, split_seed):
            pools[clip.singer, clip.split].append(clip)
        return [u for key in sorted(pools) if key[1] != UNUSED for u in splice(pools[key], cache, split_seed)]


def read_clips(folder: Path, reading: Reading) -> Corpus | None:
    """Clips at any depth. Those in another mode or technique are left out, unless `labels` or `label_map` has it."""
    if not any(map(identify, find_files(folder, AUDIO_SUFFIXES))):
        return None
    names = {path: identify(path) for path in without_strays(find_audio(folder))}

    def mode(word: str) -> str | None:
        label = reading.vocabulary.get(word) or reading.vocabulary.get(STAND_INS.get(word, word))
        return label if label in reading.vocabulary.labels else None

    def read(path: Path) -> list[Utterance]:
        if (name := names[path]) is None:
            raise InputError(f"{path}: the name follows no known clip set ({', '.join(NAMES)})")
        if (label := mode(name.word)) is None:
            return []
        recording = reading.cache.recording(path)
        segments = tuple(Segment(a, b, label) for a, b in sung_stretches(recording))
        clip = relative_name(path, folder)
        return [Utterance(clip, name.singer, name.recording, recording, 0, recording.duration, segments)]

    # The published sets hold copies, which are no fault of the user's. A singer's folder knows best what a file is.
    found = reading.each(read, list(names))
    best_first = sorted(found, key=lambda clip: (not parse_place(clip.recording.path), "(" in clip.id))
    copies = copies_among(best_first) if reading.find_copies else {}
    if copies:
        logger.info("Clips left out, as they are copies of others: %s", some(copies))
    clips = [clip for clip in found if clip.id not in copies]
    words = Counter(name.word for name in names.values() if name)
    if left := [f"{count} {word}" for word, count in sorted(words.items()) if mode(word) is None]:
        logger.info("Clips left out, as they have none of the labels: %s", ", ".join(left))
    stand_ins = [f"{w} stands in for {mode(w)}" for w in sorted(words) if (mode(w) or w).casefold() != w and w[1:]]
    collections = sorted({name.collection for name in names.values() if name})
    return ClipCorpus(f"spliced {' + '.join(collections)} clips", tuple(clips), ", ".join(stand_ins))
