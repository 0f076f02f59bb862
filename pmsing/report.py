"""What a report says about a detection and its measures, and about its differences from a reference."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pmsing.detection import Detection
from pmsing.labels import colours
from pmsing.measurement import Measurement
from singlab.analysis.contours import FRAME_SECONDS
from singlab.analysis.notes import note_name
from singlab.analysis.solo import NOISE
from singlab.io.text_table import fraction
from singlab.metrics import TOLERANCE, tally
from singlab.metrics.matching import EPSILON, match_paper, without_ignored
from singlab.report import Block, Findings, Lane, Plot, Table
from singlab.segments import IGNORE, Segment

REACH = TOLERANCE["paper"]


def _cause(segment: Segment, others: Sequence[Segment], missed: bool) -> str:
    """Why `segment` has no match among the other side's, which are in order and do not overlap."""
    first = bisect_right(others, segment.onset, key=lambda other: other.offset)
    near = others[first : bisect_left(others, segment.offset, key=lambda other: other.onset)]
    if not near:
        return "nothing was detected" if missed else "the reference has rest here"
    other = max(near, key=lambda o: min(o.offset, segment.offset) - max(o.onset, segment.onset))
    true, found = (segment, other) if missed else (other, segment)
    causes = [f"{true.label} taken for {found.label}"] * (true.label != found.label)
    for name, late in (("onset", found.onset - true.onset), ("offset", found.offset - true.offset)):
        causes += [f"{name} {abs(late):.2f} s {'late' if late > 0 else 'early'}"] * (abs(late) > REACH + EPSILON)
    return ", ".join(causes) or "its match is taken by a neighbour"


def findings(found: Detection, reference: Sequence[Segment] | None = None) -> Findings:
    def block_of(segment: Segment, verdict: str = "") -> Block:
        return Block(segment.onset, segment.offset, segment.label, colour[segment.label], verdict, segment.confidence)

    seconds, colour = found.seconds_by_mode(), colours(found.labels)
    total = sum(seconds.values())
    shares = {mode: f"{time / total:.0%}" if total else "-" for mode, time in seconds.items()}
    rows = [[m, f"{seconds[m]:.1f}", shares[m], str(sum(s.label == m for s in found))] for m in found.labels]
    header = ["Mode", "Seconds", "Share of singing", "Segments"]
    result = Findings({mode.capitalize(): share for mode, share in shares.items()})
    result.shares = {mode.capitalize(): (colour[mode], time / (total or 1)) for mode, time in seconds.items()}
    result.tables.append(Table("Time in each mode", header, rows, colours=[colour[mode] for mode in found.labels]))
    others = [Block(s.onset, s.offset, s.label, colour[IGNORE]) for s in found.left_out if s.label != NOISE]
    if reference is None:
        result.lanes.append(Lane("Phonation", [*map(block_of, found), *others]))
        return result

    true, estimate = without_ignored(reference, found, REACH)
    matches = match_paper(true, estimate, REACH).tolist()
    used = set(matches)
    detected = [block_of(s, "hit" if i in used else "false alarm") for i, s in enumerate(estimate)]
    expected = [block_of(s, "hit" if match >= 0 else "miss") for s, match in zip(true, matches, strict=True)]
    ignored = [block_of(segment) for segment in reference if segment.label == IGNORE]
    result.lanes += [Lane("Detected", detected + others), Lane("Reference", expected + ignored)]
    errors = sorted(
        (
            (segment, block.verdict, _cause(segment, others, block.verdict == "miss"))
            for segments, blocks, others in ((true, expected, estimate), (estimate, detected, true))
            for segment, block in zip(segments, blocks, strict=True)
            if block.verdict != "hit"
        ),
        key=lambda error: error[0].onset,
    )
    scores = tally([(reference, found)], found.labels).scores()
    hits = sum(match >= 0 for match in matches)
    result.summary |= {"F-score": fraction(scores["f_score"]), "Error rate": fraction(scores["error_rate"])}
    result.summary |= {"Hits": str(hits), "Misses": str(len(true) - hits), "False alarms": str(len(estimate) - hits)}
    rows = [[f"{s.onset:.2f} to {s.offset:.2f} s", verdict, s.label, cause] for s, verdict, cause in errors]
    spans = [(segment.onset, segment.offset) for segment, *_ in errors]
    result.tables.append(Table(f"Errors, at a tolerance of {REACH:g} s", ["Time", "Error", "Mode", "Why"], rows, spans))
    return result


def reliability(provenance: Mapping[str, Any]) -> str:
    """How often the model is right, in words."""
    scores = provenance.get("unseen_singers")
    if not scores or "adapted_to" in provenance:
        return "How often this model names the mode rightly has not been measured on real singers whom it never heard."
    low, high = scores["accuracy_interval"] or (None, None)
    text = f"The model names the mode rightly in {scores['accuracy']:.0%} of clips by singers whom it never heard"
    text += f" (95% interval {low:.0%} to {high:.0%})." if low is not None else "."
    if scores.get("in_order"):
        text += (
            f" Its pressedness puts {scores['in_order']:.0%} of one singer's pairs of clips in order, so compare takes"
            " by one singer on one microphone before you trust the percentages."
        )
    return text


def _shown(value: float, form: str, unit: str = "") -> str:
    return "-" if np.isnan(value) else f"{value:z{form}} {unit}".strip()


def _pitch_plot(measured: Measurement, colour: Mapping[str, str]) -> Plot:
    """Its scale spans the notes in whole steps. A stray pitch beyond them is not drawn."""
    notes, midi = measured.notes, measured.frames["midi"]
    low, high = np.percentile(notes["midi"], [1, 99]) if len(notes["midi"]) else (57, 69)
    step = int((high - low + 4) // 6) + 1
    ticks = [round((low + high) / 2) + step * i for i in range(-3, 4)]
    rows = zip(*(notes[name] for name in ("onset", "offset", "note", "mode", "midi")), strict=True)
    blocks = [Block(onset, offset, name, colour[mode], height=pitch) for onset, offset, name, mode, pitch in rows]
    inside = np.where((midi >= ticks[0]) & (midi <= ticks[-1]), midi, np.nan).tolist()
    return Plot("Pitch and notes", inside, FRAME_SECONDS, ticks[0], ticks[-1], list(map(note_name, ticks)), blocks, 230)


def _notes_table(measured: Measurement, colour: Mapping[str, str]) -> Table:
    header = ["Time", "Note", "Cents", "Mode", "Sure", "Pressedness", "CPP (dB)", "HNR (dB)", "H1−H2 (dB)", "Vibrato"]
    notes, rows = measured.notes, []
    for note in (dict(zip(notes, values, strict=True)) for values in zip(*notes.values(), strict=True)):
        vibrato = f"{note['vibrato_rate']:.1f} Hz, ±{note['vibrato_extent']:.0f} cents"
        rows.append(
            [f"{note['onset']:.2f} s", note["note"], _shown(note["cents"], ".0f"), note["mode"]]
            + [f"{note['confidence']:.0%}", _shown(note["pressedness"], ".2f")]
            + [_shown(note[name], ".1f") for name in ("cpp", "hnr", "h1_h2")]
            + [vibrato if np.isfinite(note["vibrato_rate"]) else "-"]
        )
    spans = list(zip(notes["onset"], notes["offset"], strict=True))
    explained = "Cents are from the singer's own tuning. CPP and HNR are lower in a breathy voice, and H1−H2 higher."
    return Table("Notes", header, rows, spans, colours=[colour[mode] for mode in notes["mode"]], note=explained)


def measured_findings(
    measured: Measurement, provenance: Mapping[str, Any], reference: Sequence[Segment] | None = None
) -> Findings:
    """The detection's findings, with the pitch, the notes and the measures."""
    found, whole, colour = measured.detection, measured.summary, colours(measured.detection.labels)
    result = findings(found, reference)
    result.note = reliability(provenance)
    result.plots.append(_pitch_plot(measured, colour))
    if np.isfinite(whole["pressedness"]):
        ticks = ["breathy", "neutral", "pressed"]
        result.plots.append(Plot("Pressedness", found.pressedness.tolist(), found.hop, -1, 1, ticks))
    result.summary |= {
        "Pressedness": _shown(whole["pressedness"], ".2f"),
        "CPP": _shown(whole["cpp"], ".1f", "dB"),
        "HNR": _shown(whole["hnr"], ".1f", "dB"),
        "H1−H2": _shown(whole["h1_h2"], ".1f", "dB"),
        "Off pitch": _shown(whole["cents_off"], ".0f", "cents"),
        "Vibrato": _shown(whole["vibrato_rate"], ".1f", "Hz"),
        "Singing": f"{sum(found.seconds_by_mode().values()):.0f} s",
    }
    result.tables.append(_notes_table(measured, colour))
    return result
