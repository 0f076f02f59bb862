"""Segments as the text of an annotation file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import NamedTuple

from singlab.annotations.textgrid import TIER
from singlab.io.delimited import format_table
from singlab.segments import Segment


def _csv(segments: Sequence[Segment], duration: float) -> str:
    width = 4 if any(s.confidence is not None for s in segments) else 3
    rows = [(s.onset, s.offset, s.label, s.confidence) for s in segments]
    return format_table(row[:width] for row in [("onset", "offset", "label", "confidence"), *rows])


def _json(segments: Sequence[Segment], duration: float) -> str:
    return json.dumps({"duration": duration, "segments": [asdict(s) for s in segments]}, indent=2) + "\n"


def _audacity(segments: Sequence[Segment], duration: float) -> str:
    return "".join(f"{s.onset:.6f}\t{s.offset:.6f}\t{s.label}\n" for s in segments)


def _audition(segments: Sequence[Segment], duration: float) -> str:
    def clock(milliseconds: int) -> str:
        hours, minutes, seconds = (
            milliseconds // 3_600_000,
            milliseconds // 60_000 % 60,
            milliseconds % 60_000,
        )
        return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{seconds / 1000:06.3f}"

    rows = [("Name", "Start", "Duration", "Time Format", "Type", "Description")]
    for segment in segments:
        start, end = round(segment.onset * 1000), round(segment.offset * 1000)
        rows.append((segment.label, clock(start), clock(end - start), "decimal", "Cue", ""))
    return format_table(rows, "\t")


def _textgrid(segments: Sequence[Segment], duration: float) -> str:
    from praatio.utilities import textgrid_io

    span = {"xmin": 0, "xmax": max([duration, *(s.offset for s in segments)])}
    entries = [(s.onset, s.offset, s.label) for s in segments]
    tier = {"class": "IntervalTier", "name": TIER, "entries": entries, **span}
    return textgrid_io.getTextgridAsStr({"tiers": [tier], **span}, "long_textgrid", includeBlankSpaces=True)


class Format(NamedTuple):
    suffix: str
    write: Callable[[Sequence[Segment], float], str]


FORMATS = {
    "csv": Format(".csv", _csv),
    "json": Format(".json", _json),
    "audacity": Format(".txt", _audacity),
    "textgrid": Format(".TextGrid", _textgrid),
    "audition": Format(".csv", _audition),
}


def format_annotation(segments: Sequence[Segment], duration: float, name: str = "csv") -> str:
    """`duration` is the recording's, which a TextGrid must span."""
    return FORMATS[name].write(segments, duration)
