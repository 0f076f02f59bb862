"""`pmsing detect`: from files and folders to standard output or to annotation files."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tqdm import tqdm

from pmsing.detection import Detection
from pmsing.detector import Detector
from singlab.annotations import FORMATS, format_annotation
from singlab.delimited import format_table
from singlab.errors import InputError, Problems
from singlab.outputs import write_result

logger = logging.getLogger(__name__)


def trained_on(detector: Detector) -> str:
    """The corpora that the model learnt from, the first first."""
    facts = detector.model.provenance
    note = f" ({facts['corpus_note']})" if facts.get("corpus_note") else ""
    corpora = dict.fromkeys([*facts.get("pretrained_on", []), facts.get("corpus", "an unknown corpus")])
    return ", then ".join(corpora) + note


def detect_files(
    detector: Detector, files: Mapping[Path, str], channel: int | None, problems: Problems
) -> Iterator[tuple[Path, Detection]]:
    """A bad file goes to `problems`, and the rest are still done."""
    logger.info("Model trained on: %s", trained_on(detector))
    results = zip(files, detector.many(files, channel), strict=True)
    for path, result in tqdm(results, "detecting", len(files), leave=False, disable=None, delay=1, unit="file"):
        if isinstance(result, InputError):
            problems.add(str(result))
        else:
            yield path, result


def write_files(
    results: Iterator[tuple[Path, Detection]],
    targets: Mapping[Path, Path],
    format_name: str,
    overwrite: bool,
    problems: Problems,
) -> None:
    for path, found in results:
        with problems.collect():
            write_result(targets[path], format_annotation(found, found.duration, format_name), overwrite)
            print(targets[path])


def targets_in(out: Path, files: Mapping[Path, str], format_name: str) -> dict[Path, Path]:
    return {path: out / f"{name}{FORMATS[format_name].suffix}" for path, name in files.items()}


def print_one(results: Iterator[tuple[Path, Detection]], format_name: str) -> None:
    for _, found in results:
        sys.stdout.write(format_annotation(found, found.duration, format_name))


def print_many(results: Iterator[tuple[Path, Detection]], format_name: str) -> None:
    """One CSV with a `file` column, or one JSON list."""
    if format_name == "json":
        items = [{"file": str(p), **json.loads(format_annotation(f, f.duration, "json"))} for p, f in results]
        print(json.dumps(items, indent=2))
        return
    sys.stdout.write(format_table([("file", "onset", "offset", "label", "confidence")]))
    for path, found in results:
        sys.stdout.write(format_table((str(path), s.onset, s.offset, s.label, s.confidence) for s in found))
