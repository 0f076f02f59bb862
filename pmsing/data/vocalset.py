"""VocalSet as published (Wilkins et al. 2018): `<female|male><n>/<exercise>/<technique>/<name>.wav`.

Dozens of its file names lack the singer, or are reordered or misspelt, so the folders are trusted.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from singlab.errors import some

logger = logging.getLogger(__name__)

EXERCISES = {"arpeggios": "arpeggios", "scales": "scales", "long_tones": "long", "excerpts": ""}  # as names have them
MISSPELT = {"vibrado": "vibrato"}
VOWELS, EXCERPTS = ("a", "e", "i", "o", "u"), ("caro", "row", "dona")
REPEATS = {"data_by_technique", "data_by_vowel"}  # version 1.2 holds every file there again


class Take(NamedTuple):
    singer: str  # as f1 or m11
    recording: str  # what the file would be called if it were named like most
    technique: str


def parse_place(path: Path) -> Take | None:
    """What the folders around a file say, if they are VocalSet's."""
    *_, singer, exercise, technique = ("", "", "", *(part.lower() for part in path.absolute().parent.parts))
    if not (match := re.fullmatch(r"(f)emale(\d+)|(m)ale(\d+)", singer)) or exercise not in EXERCISES:
        return None
    singer, technique = "".join(filter(None, match.groups())), MISSPELT.get(technique, technique)
    words = re.findall(r"[a-z]+", path.stem.lower())
    excerpt, vowel = (next((word for word in words if word in known), "") for known in (EXCERPTS, VOWELS))
    return Take(singer, "_".join(filter(None, [singer, excerpt or EXERCISES[exercise], technique, vowel])), technique)


def without_strays(paths: Sequence[Path]) -> list[Path]:
    """Less the archive's repeats, and any file whose name and folder give two singers."""
    takes = {path: take for path in paths if (take := parse_place(path))}
    repeats = {path for path in paths if takes and path not in takes and REPEATS & set(path.parts)}
    if repeats:
        logger.info(
            "Left out: %d files under %s, which repeat the singers'", len(repeats), " and ".join(sorted(REPEATS))
        )
    named = {path: re.match(r"[\s_]*([fm]\d+)", path.stem.lower()) for path in takes}
    disputed = {path for path, match in named.items() if match and match[1] != takes[path].singer}
    if disputed:
        logger.warning("Left out, as the name and the folder give two singers: %s", some(sorted(disputed)))
    return [path for path in paths if path not in repeats and path not in disputed]
