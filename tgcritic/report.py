"""What a report says about an assessment."""

from dataclasses import replace

from singlab.report import Block, Findings, Lane, Table
from tgcritic.assessment import CLASSES, NAMES, Assessment
from tgcritic.reasons import Aspect, Passage, Reasons

MEANINGS = {
    "intonation": "Distance of the notes from the scale, in the singer's own key; lower is better",
    "steadiness": "Movement of a held note's pitch in 0.2 s; lower is better",
    "vibrato": "Its rate; 5 to 7 Hz is usual, and to have none is no fault",
    "tone": "Harmonics over noise; higher is clearer",
}
MEASURED = "These are measurements of the recording, not the critic's own reasoning."
RANKED = " A percentile is the share of its training set that does no better."
PASSAGE_COLOUR = "#d9822b"


def _cells(measure: Aspect | Passage) -> list[str]:
    value = "none" if measure.value is None else f"{measure.value:.1f} {measure.unit}"
    return [value, "-" if measure.percentile is None else f"{measure.percentile:.0f}"]


def _reasons(reasons: Reasons) -> Findings:
    rows = [[name.capitalize(), *_cells(getattr(reasons, name)), meaning] for name, meaning in MEANINGS.items()]
    note = MEASURED + RANKED * (reasons.weakest is not None)
    result = Findings(tables=[Table("The singing", ["Aspect", "Measure", "Percentile", "Meaning"], rows, note=note)])
    result.summary = {"Weakest aspect": reasons.weakest.capitalize()} if reasons.weakest else {}
    if passages := reasons.passages:
        rows = [[f"{p.start:.1f} to {p.end:.1f} s", p.aspect.capitalize(), *_cells(p)] for p in passages]
        header, spans = ["Time", "Weakest in", "Measure", "Percentile"], [(p.start, p.end) for p in passages]
        result.tables.append(Table("Weakest passages", header, rows, spans, note="Click a time to hear it."))
        result.lanes.append(Lane("Weakest", [Block(p.start, p.end, p.aspect, PASSAGE_COLOUR) for p in passages]))
    return result


def findings(assessment: Assessment, phonation: Findings | None = None) -> Findings:
    """With `phonation`, its lanes and tables share the page."""
    other, names = phonation or Findings(), dict(zip(CLASSES, NAMES, strict=True))
    own = _reasons(assessment.reasons) if assessment.reasons else Findings()
    rows = [[names[label], f"{probability:.3f}"] for label, probability in assessment.probabilities.items()]
    summary = {"Class": names[assessment.label], "Score": f"{assessment.score:.2f}"} | own.summary | other.summary
    tables = [*own.tables, Table("Quality", ["Class", "Probability"], rows), *other.tables]
    return replace(other, summary=summary, curve=assessment.curve, tables=tables, lanes=other.lanes + own.lanes)
