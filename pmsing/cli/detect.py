"""`pmsing detect`: from files and folders to standard output and annotation files."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pmsing.cli.evaluate import annotations_by_name
from pmsing.cli.listening import ReferenceReader
from pmsing.detection import Detection
from singlab.annotations import FORMATS, Vocabulary, format_annotation, read_annotation
from singlab.errors import InputError, Problems
from singlab.io.delimited import format_table
from singlab.io.files import name_key
from singlab.io.outputs import write_result
from singlab.segments import Segment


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


def reference_reader(reference: Path | None, files: Mapping[Path, str], vocabulary: Vocabulary) -> ReferenceReader:
    """`reference` is one recording's annotation file, or a folder in which each has one of its name."""
    if reference is not None and not reference.is_dir() and (len(files) > 1 or not reference.exists()):
        raise InputError(f"{reference}: --reference takes an annotation file for one recording, or a folder of them")
    by_name = annotations_by_name(reference) if reference is not None and reference.is_dir() else {}

    def read(path: Path, duration: float) -> list[Segment] | None:
        if reference is None:
            return None
        found = by_name.get(name_key(files[path]), []) if reference.is_dir() else [reference]
        if len(found) != 1:
            raise InputError(f"{reference}: holds {len(found)} annotation files named {files[path]}, not one")
        return read_annotation(found[0], vocabulary, duration)

    return read
