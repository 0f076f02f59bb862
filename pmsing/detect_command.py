"""`pmsing detect`: from files and folders to standard output or to annotation files."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pmsing.detection import Detection
from singlab.annotations import FORMATS, format_annotation
from singlab.delimited import format_table
from singlab.errors import Problems
from singlab.outputs import write_result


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
