"""What every phonation corpus becomes: labelled utterances, by singer and song."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any, TypeVar

from singlab.annotations import Vocabulary
from singlab.errors import Problems
from singlab.io.cache import Cache, Recording
from singlab.io.corpora import read_each
from singlab.io.files import digest
from singlab.io.fingerprints import Fingerprints
from singlab.segments import IGNORE, Segment

Item = TypeVar("Item")


@dataclass(frozen=True)
class Utterance:
    id: str  # unique in its corpus, and usable as a relative path
    singer: str
    song: str
    recording: Recording
    start: float  # seconds into the recording, a multiple of 10 ms
    duration: float
    segments: tuple[Segment, ...]  # timed from `start`
    split: str = ""
    spliced_from: tuple[str, ...] = ()  # if it is made of clips: the song, or source recording, of each segment

    @property
    def events(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.label != IGNORE]


@dataclass(frozen=True)
class Reading:
    """What a corpus reader works with. It reports faults to `problems` and goes on."""

    cache: Cache
    vocabulary: Vocabulary
    problems: Problems
    find_copies: bool = True

    def each(self, read: Callable[[Item], Sequence[Utterance]], items: Sequence[Item]) -> list[Utterance]:
        """Reads items in parallel. One that raises `InputError` is reported and left out."""
        return read_each(read, items, self.problems)


@dataclass(frozen=True)
class Corpus:
    name: str
    utterances: tuple[Utterance, ...]
    note: str = ""  # what must be said beside any score on it
    split_by: str = "song"  # unless the YAML says otherwise

    @property
    def singers(self) -> list[str]:
        return sorted({utterance.singer for utterance in self.utterances})

    def group(self, utterance: Utterance, split_by: str) -> tuple[str, str]:
        """What must stay on one side of a split with `utterance`, and the stratum in which that is drawn."""
        group = utterance.id if split_by == "utterance" else f"{utterance.singer}/{utterance.song}"
        return group, utterance.singer

    def arrange(self, splits: Mapping[str, str], cache: Cache, split_seed: int) -> list[Utterance]:
        """The utterances that a model sees, each marked with its split."""
        return [replace(utterance, split=splits[utterance.id]) for utterance in self.utterances]


def copies_among(utterances: Sequence[Utterance]) -> dict[str, Utterance]:
    """By id, each utterance that repeats another's sound, and that other. The first in `utterances` is the original."""
    known, copies = Fingerprints(), {}
    first_of_sound: dict[str, Utterance] = {}
    first_of_stretch: dict[tuple[str, float, float], Utterance] = {}
    for utterance in utterances:
        sound = known.original(utterance.recording.fingerprint)
        first = first_of_sound.setdefault(sound, utterance)
        if first.recording.path == utterance.recording.path:
            first = first_of_stretch.setdefault((sound, utterance.start, utterance.duration), utterance)
        if first is not utterance:
            copies[utterance.id] = first
    return copies


def describe_copies(utterances: Sequence[Utterance], copies: Mapping[str, Utterance]) -> list[str]:
    """A line for each file that is a copy."""
    lines = []
    for copy, original in ((u, copies[u.id]) for u in utterances if u.id in copies):
        apart = copy.recording.path != original.recording.path
        first, second = (u.recording.path if apart else u.id for u in (copy, original))
        lines.append(f"{first}: is a copy of {second}")
    return list(dict.fromkeys(lines))


def missing_modes(utterances: Sequence[Utterance], modes: Sequence[str]) -> list[str]:
    found = {event.label for utterance in utterances for event in utterance.events}
    return [mode for mode in modes if mode not in found]


def labels_digest(utterances: Sequence[Utterance]) -> str:
    """Changes with the audio, the labels or the split, and not when the corpus moves."""
    return digest(
        [
            (u.id, u.recording.digest, u.start, u.split, [(s.onset, s.offset, s.label) for s in u.segments])
            for u in utterances
        ]
    )


def statistics(utterances: Sequence[Utterance]) -> list[dict[str, Any]]:
    """The P-Net paper's Table 1: a row per singer, then the total. Ranges are (min, max, mean)."""

    def spread(values: Sequence[float]) -> tuple[float, float, float]:
        return (min(values), max(values), mean(values)) if values else (0, 0, 0)

    def row(name: str, some: Sequence[Utterance]) -> dict[str, Any]:
        return {
            "singer": name,
            "seconds": sum(u.duration for u in some),
            "songs": len({(u.singer, u.song) for u in some}),
            "utterances": len(some),
            "events_per_utterance": spread([len(u.events) for u in some]),
            "event_seconds": spread([event.duration for u in some for event in u.events]),
        }

    singers = sorted({u.singer for u in utterances})
    return [row(s, [u for u in utterances if u.singer == s]) for s in singers] + [row("Total", utterances)]


def statistics_table(utterances: Sequence[Utterance]) -> list[list[str]]:
    """`statistics` as the paper prints them, under a header row."""
    rows = [["Singer", "Duration", "Songs", "Utterances", "Events per utterance", "Event duration (s)"]]
    for row in statistics(utterances):
        seconds = round(row["seconds"])
        rows.append(
            [
                row["singer"],
                f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}",
                str(row["songs"]),
                str(row["utterances"]),
                "{} ~ {} ({:.1f})".format(*row["events_per_utterance"]),
                "{:.2f} ~ {:.2f} ({:.2f})".format(*row["event_seconds"]),
            ]
        )
    return rows


def relative_name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()
