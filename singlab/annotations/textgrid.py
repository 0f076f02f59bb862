"""Praat's TextGrid, read as Praat reads it: a stream of numbers and quoted texts, with declared counts.

The long and the short form differ only in words that Praat skips, such as `xmin =`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from singlab.annotations.checks import Entry, Vocabulary
from singlab.errors import InputError
from singlab.io.delimited import number

TIER = "phonation"
CHRONOLOGICAL = "Praat chronological TextGrid text file"
TOKEN = re.compile(r'"(?P<text>(?:[^"]|"")*+)"|(?P<number>[-+\d]\S*)|(?P<flag><\w+>)|![^\n]*|(?P<word>\S+)')


@dataclass
class Tier:
    name: str
    has_intervals: bool  # or else points
    entries: list[Entry] = field(default_factory=list)  # those with a text


class _Stream:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.line = path, 1
        self._tokens = self._scan(text)
        self.ahead = next(self._tokens, None)

    def _scan(self, text: str) -> Iterator[tuple[str, str, int]]:
        line, position = 1, 0
        for match in TOKEN.finditer(text):
            line, position = line + text.count("\n", position, match.start()), match.start()
            if match.lastgroup in ("text", "number", "flag"):
                yield match.lastgroup, match[match.lastgroup], line

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.path}:{self.line}: {cause}")

    def take(self, kind: str) -> str:
        if self.ahead is None:
            raise self.fault("the TextGrid is cut off: it has fewer intervals or tiers than it declares")
        (found, value, self.line), self.ahead = self.ahead, next(self._tokens, None)
        if found != kind:
            raise self.fault(f"expected a {kind}, not '{value[:40]}'; are there fewer intervals than declared?")
        return value.replace('""', '"')

    def time(self) -> float:
        text = self.take("number")
        try:
            return number(text)
        except InputError as error:
            raise self.fault(str(error)) from None

    def count(self) -> int:
        if not re.fullmatch(r"\d{1,9}", text := self.take("number")):
            raise self.fault(f"'{text[:40]}' is not a count")
        return int(text)

    def skip_span(self) -> None:
        self.time()
        self.time()

    def tier(self) -> Tier:
        kind, name = self.take("text"), self.take("text")
        if kind not in ("IntervalTier", "TextTier"):
            raise self.fault(f"expected IntervalTier or TextTier, not '{kind[:40]}'")
        self.skip_span()
        return Tier(name, kind == "IntervalTier")

    def entry_of(self, tier: Tier) -> None:
        onset = self.time()
        offset = self.time() if tier.has_intervals else onset
        if (label := self.take("text")).strip():
            tier.entries.append(Entry(f"{self.path}:{self.line}", onset, offset, label))


def is_textgrid(text: str) -> bool:
    return any(mark in text[:200] for mark in ("ooTextFile", CHRONOLOGICAL))


def read_tiers(path: Path, text: str) -> list[Tier]:
    stream = _Stream(path, text)
    if stream.take("text") == CHRONOLOGICAL:  # the tiers, then every entry in order of time
        stream.skip_span()
        tiers = [stream.tier() for _ in range(stream.count())]
        while stream.ahead is not None:
            if not 1 <= (place := stream.count()) <= len(tiers):
                raise stream.fault(f"there is no tier {place}")
            stream.entry_of(tiers[place - 1])
        return tiers
    if (kind := stream.take("text")) != "TextGrid":
        raise stream.fault(f"a Praat {kind[:40]}, not a TextGrid")
    stream.skip_span()
    tiers = []
    for _ in range(stream.count() if stream.take("flag") == "<exists>" else 0):
        tiers.append(tier := stream.tier())
        for _ in range(stream.count()):
            stream.entry_of(tier)
    if stream.ahead is not None:
        stream.line = stream.ahead[2]
        raise stream.fault("the TextGrid has more intervals or tiers than it declares")
    return tiers


def textgrid_entries(path: Path, text: str, vocabulary: Vocabulary) -> list[Entry]:
    """The interval tier named `TIER`; else the only one, or the only one that is mostly in our labels."""

    def is_ours(tier: Tier) -> bool:
        return sum(vocabulary.get(entry.text) is not None for entry in tier.entries) > len(tier.entries) / 2

    tiers = [tier for tier in read_tiers(path, text) if tier.has_intervals]
    if len(named := [tier for tier in tiers if tier.name.strip().casefold() == TIER]) > 1:
        raise InputError(f"{path}: two tiers are named '{TIER}'; keep one")
    if len(chosen := named or list(filter(is_ours, tiers)) or tiers) != 1:
        raise InputError(f"{path}: name one interval tier '{TIER}'; found {', '.join(t.name for t in tiers) or 'none'}")
    return chosen[0].entries
