"""Scores annotation files against reference files."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from singlab.annotations import ANNOTATION_SUFFIXES, Vocabulary, is_annotation, read_annotation
from singlab.errors import InputError, Problems, some
from singlab.io.files import find_files, name_key
from singlab.io.text_table import aligned, fraction
from singlab.metrics.events import Pair
from singlab.segments import REST

logger = logging.getLogger(__name__)


def annotations_by_name(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in find_files(folder, ANNOTATION_SUFFIXES):
        found[name_key(path.relative_to(folder).with_suffix("").as_posix())].append(path)
    return found


def _paired(reference: Path, estimate: Path, vocabulary: Vocabulary, problems: Problems) -> list[list[Path]]:
    """Files pair by their path within the folder, whatever their formats. No reference may go unscored."""
    references, estimates = annotations_by_name(reference), annotations_by_name(estimate)
    pairs = []
    for name, paths in references.items():
        if name not in estimates:
            if is_annotation(paths[0], vocabulary) or paths[0].suffix.lower() not in (".txt", ".json"):
                problems.add(f"{paths[0]}: {estimate} holds no estimate of that name")
        elif twice := next((side for side in (paths, estimates[name]) if len(side) > 1), None):
            problems.add(f"{twice[0]}: {twice[1].name} annotates the same recording; keep one")
        else:
            pairs.append([paths[0], estimates[name][0]])
    if not pairs and not problems.messages:
        problems.add(f"{reference}: holds no annotation files")
    if extra := sorted(estimates.keys() - references.keys()):
        logger.warning("Not scored, for want of a reference: %s", some(estimates[name][0] for name in extra))
    return pairs


def read_pairs(reference: Path, estimate: Path, vocabulary: Vocabulary) -> list[Pair]:
    """From two files or two folders. One `InputError` lists every fault."""
    for path in (reference, estimate):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if reference.is_dir() != estimate.is_dir():
        raise InputError(f"{reference} and {estimate}: give two files or two folders")
    problems = Problems()
    pairs: list[Any] = []
    for paths in _paired(reference, estimate, vocabulary, problems) if reference.is_dir() else [[reference, estimate]]:
        pairs.append(sides := [])  # type: ignore[var-annotated]
        for path in paths:
            with problems.collect():
                sides.append(read_annotation(path, vocabulary))
    problems.raise_any()
    return pairs


def describe_scores(scores: Mapping[str, Any]) -> str:
    rows = [["", "F-score", "Precision", "Recall", "TP", "FP", "FN"]]
    for label, own in scores["per_class"].items():
        fractions = (fraction(own[name]) for name in ("f_score", "precision", "recall"))
        rows.append([label, *fractions, *(str(own[name]) for name in ("tp", "fp", "fn"))])
    lines = [
        f"F-score         {fraction(scores['f_score'])}",
        f"Error rate      {fraction(scores['error_rate'])}  "
        f"(S {scores['substitutions']}, D {scores['deletions']}, I {scores['insertions']})",
        f"Frame accuracy  {fraction(scores['frame_accuracy'])}",
        f"{scores['events']} reference events in {scores['recordings']} recording(s); "
        f"{scores['rule']} rule, tolerance {scores['tolerance']:g} s",
        "",
        aligned(rows),
    ]
    for unit, absent in (("frames", REST), ("events", "no match")):
        names = [absent, *scores["confusion"]["classes"][1:]]
        counts = [[name, *map(str, row)] for name, row in zip(names, scores["confusion"][unit], strict=True)]
        lines += ["", aligned([[f"{unit.capitalize()}, true \\ detected", *names], *counts])]
    if "dcase" in scores:
        figures = [[name.replace("_", "-"), *map(fraction, own.values())] for name, own in scores["dcase"].items()]
        lines += ["", aligned([["DCASE", "Micro F", "Macro F", "Error rate"], *figures])]
    return "\n".join(lines)
