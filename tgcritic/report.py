"""What a report says about an assessment."""

from dataclasses import replace

from singlab.report import Findings, Table
from tgcritic.assessment import CLASSES, NAMES, Assessment


def findings(assessment: Assessment, phonation: Findings | None = None) -> Findings:
    """With `phonation`, its lanes and tables share the page."""
    other, names = phonation or Findings(), dict(zip(CLASSES, NAMES, strict=True))
    rows = [[names[label], f"{probability:.3f}"] for label, probability in assessment.probabilities.items()]
    summary = {"Class": names[assessment.label], "Score": f"{assessment.score:.2f}"} | other.summary
    tables = [Table("Quality", ["Class", "Probability"], rows), *other.tables]
    return replace(other, summary=summary, curve=assessment.curve, tables=tables)
