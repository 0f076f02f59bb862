"""What a report says about a detection, and about its differences from a reference."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from pmsing.detection import Detection
from pmsing.labels import colours
from singlab.io.text_table import fraction
from singlab.metrics import TOLERANCE, tally
from singlab.metrics.matching import EPSILON, match_paper, without_ignored
from singlab.report import Block, Findings, Lane, Table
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
        return Block(segment.onset, segment.offset, segment.label, colour[segment.label], verdict)

    seconds, colour = found.seconds_by_mode(), colours(found.labels)
    shares = {
        mode: f"{time / total:.0%}" if (total := sum(seconds.values())) else "-" for mode, time in seconds.items()
    }
    rows = [[m, f"{seconds[m]:.1f}", shares[m], str(sum(s.label == m for s in found))] for m in found.labels]
    header = ["Mode", "Seconds", "Share of singing", "Segments"]
    result = Findings({mode.capitalize(): share for mode, share in shares.items()})
    result.tables.append(Table("Time in each mode", header, rows, colours=[colour[mode] for mode in found.labels]))
    if reference is None:
        result.lanes.append(Lane("Phonation", [block_of(segment) for segment in found]))
        return result

    true, estimate = without_ignored(reference, found, REACH)
    matches = match_paper(true, estimate, REACH).tolist()
    used = set(matches)
    detected = [block_of(s, "hit" if i in used else "false alarm") for i, s in enumerate(estimate)]
    expected = [block_of(s, "hit" if match >= 0 else "miss") for s, match in zip(true, matches, strict=True)]
    ignored = [block_of(segment) for segment in reference if segment.label == IGNORE]
    result.lanes += [Lane("Detected", detected), Lane("Reference", expected + ignored)]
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
