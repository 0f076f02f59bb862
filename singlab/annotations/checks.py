"""From the entries of any annotation format to checked, sorted segments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from singlab.errors import InputError, Problems
from singlab.io.files import name_key
from singlab.segments import IGNORE, MAX_SECONDS, REST, Segment

# Editors round times and hands slip. Overlaps and overruns this small are trimmed, not reported.
OVERLAP_SLACK = 0.0101
OVERRUN_SLACK = 0.05


class Vocabulary:
    """The labels of a task, whatever their case or spacing. Later `aliases` win."""

    def __init__(self, labels: Sequence[str], *aliases: Mapping[str, str]) -> None:
        self.labels = tuple(labels)
        self._known = {name_key(label): label for label in (*labels, REST, IGNORE)}
        for mapping in aliases:
            if unknown := [label for label in mapping.values() if self.get(label) is None]:
                raise InputError(f"label_map: '{unknown[0]}' is not one of {self}")
            self._known |= {name_key(text.strip()): self[label] for text, label in mapping.items()}

    def get(self, text: str) -> str | None:
        return self._known.get(name_key(text.strip()))

    def __getitem__(self, text: str) -> str:
        if (label := self.get(text)) is None:
            fault = f"unknown label '{text[:40]}'" if text.strip() else "no label"
            raise InputError(f"{fault}; expected {self}")
        return label

    def __str__(self) -> str:
        return f"{', '.join(self.labels)}, {REST} or {IGNORE}"


@dataclass(frozen=True, slots=True)
class Entry:
    """A row as written. `place` is what a message calls it, such as `song.csv:12`."""

    place: str
    onset: float
    offset: float
    text: str
    confidence: float | None = None


def check(
    entries: Iterable[Entry], vocabulary: Vocabulary, duration: float | None, problems: Problems
) -> list[Segment]:
    """The entries that are not rest, in order of time. Every fault goes to `problems`."""
    valid: list[tuple[Segment, str]] = []
    for entry in entries:
        onset, offset = round(entry.onset, 6), round(entry.offset, 6)
        try:
            if offset == onset and vocabulary.get(entry.text) in (None, REST):
                continue  # a bookmark
            label = vocabulary[entry.text]
            if onset < 0:
                raise InputError(f"starts at {onset:g} s, before the audio")
            if max(onset, offset) > MAX_SECONDS:
                raise InputError(f"{max(onset, offset):g} s is past the limit of {MAX_SECONDS // 3600} hours")
            if offset == onset:
                raise InputError(f"'{entry.text}' at {onset:g} s is a point; it needs a start and an end")
            if offset < onset:
                raise InputError(f"ends at {offset:g} s, before its start at {onset:g} s")
            if label == REST:
                continue
            if duration is not None:
                if offset > duration + OVERRUN_SLACK or onset >= duration:
                    raise InputError(f"runs to {offset:g} s, past the audio's end at {duration:.3f} s")
                offset = min(offset, duration)
            valid.append((Segment(onset, offset, label, entry.confidence), entry.place))
        except InputError as error:
            problems.add(f"{entry.place}: {error}")

    segments: list[Segment] = []
    last_place = ""
    for segment, place in sorted(valid, key=lambda pair: (pair[0].onset, pair[0].offset)):
        if segments and (last := segments[-1]).offset > segment.onset:
            if last.offset - segment.onset > OVERLAP_SLACK or last.onset == segment.onset:
                problems.add(f"{place}: starts at {segment.onset:g} s and overlaps {last_place}")
                if last.offset >= segment.offset:
                    continue
            segments[-1] = replace(last, offset=segment.onset)
        segments.append(segment)
        last_place = place
    return segments
