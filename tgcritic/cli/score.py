"""`tgcritic score`: from assessments to standard output and pages."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from singlab.errors import Problems
from singlab.io.delimited import format_table
from singlab.report import Findings, ReportWriter
from tgcritic.assessment import Assessment
from tgcritic.evaluation import HEADER, prediction_row
from tgcritic.report import findings

Results = Iterator[tuple[Path, Assessment]]


def print_csv(results: Results) -> None:
    sys.stdout.write(format_table([HEADER]))
    for path, assessment in results:
        sys.stdout.write(format_table([prediction_row(path, assessment)]))


def print_json(results: Results) -> None:
    items = [{"path": str(p), **asdict(a), "curve": [point._asdict() for point in a.curve]} for p, a in results]
    print(json.dumps(items, indent=2))


def with_pages(
    results: Results, writer: ReportWriter, phonation: Callable[[Path], Findings] | None, problems: Problems
) -> Results:
    """Passes each result on, and writes its page, without the phonation lane if that model refuses the file."""
    for path, assessment in results:
        yield path, assessment
        lane = None
        with problems.collect():
            lane = phonation(path) if phonation else None
        with problems.collect():
            writer.add(path, findings(assessment, lane))
    writer.finish(problems.messages)
