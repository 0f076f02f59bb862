"""Training, validation and test sets that depend on `split_seed` alone, and the file that records them."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from unicodedata import normalize

from singlab.cache import Recording
from singlab.delimited import as_text, read_table
from singlab.errors import InputError, Problems
from singlab.files import digest, read_text
from singlab.fingerprints import BITS, Fingerprints

if TYPE_CHECKING:
    from singlab.training.keys import CorpusKeys

logger = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
UNUSED = "unused"


def assign(
    groups: Iterable[tuple[str, str]], split_seed: int, folds: int | None = None, fold: int = 0
) -> dict[str, str]:
    """The split of each group, given as (group, stratum). Each stratum is divided 60/20/20.

    With `folds`, each group is tested in exactly one fold, and a quarter of the others validate.
    Groups are ordered by a hash of their names, which no file order or library version can change.
    """
    strata = defaultdict(set)
    for group, stratum in groups:
        strata[stratum].add(group)
    result: dict[str, str] = {}
    for stratum in sorted(strata):
        ordered = sorted(strata[stratum], key=lambda group: digest([split_seed, group]))
        if folds is None:
            held = max(round(len(ordered) / 5), 1)
            test, others = ordered[:held] if len(ordered) > 2 else [], ordered[held * (len(ordered) > 2) :]
        else:
            tested = set(test := ordered[fold::folds])
            others = [group for group in ordered[fold:] + ordered[:fold] if group not in tested]
            held = max(round(len(others) / 4), 1)
        valid = others[: held * (len(others) > 1)]
        result |= dict.fromkeys(others, "train") | dict.fromkeys(valid, "valid") | dict.fromkeys(test, "test")
    return result


def read_splits(path: Path, ids: Sequence[str]) -> Mapping[str, str]:
    """The split of each of `ids`, from a CSV with the columns `id` and `split` that lists exactly those."""
    table = read_table(path, read_text(path), {"id": ["id"], "split": ["split"]}, ("id", "split"))
    known = {normalize("NFC", spelt): name for name in ids for spelt in (as_text(name), name)}
    problems = Problems()
    result: dict[str, str] = {}
    for row in table.rows:
        name, split = normalize("NFC", row[table.columns["id"]]), row[table.columns["split"]].casefold()
        if name not in known:
            problems.add(f"{path}:{row.line}: the corpus has no '{name}'")
        elif result.setdefault(known[name], split) != split:
            problems.add(f"{path}:{row.line}: '{name}' stands in two splits")
        elif split not in (*SPLITS, UNUSED):
            problems.add(f"{path}:{row.line}: the split '{split}' is not {', '.join(SPLITS)} or {UNUSED}")
    if missing := [name for name in ids if name not in result]:
        problems.add(f"{path}: lacks {len(missing)} of the corpus's ids, such as '{missing[0]}'")
    problems.raise_any()
    return result


class Seen:
    """What a pretrained model has heard: its provenance's `seen`, from `audio` or `audio@start+duration` to a split.

    The audio is named by its fingerprint. Some models name it by the hash of its file, which is shorter.
    """

    def __init__(self, stored: Mapping[str, str]) -> None:
        self._spans: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
        for key, split in stored.items():
            audio, _, times = key.partition("@")
            start, duration = map(float, times.split("+")) if times else (0, math.inf)
            self._spans[audio].append((start, start + duration, split))
        self._fingerprints = Fingerprints(audio for audio in self._spans if len(audio) == BITS // 4)

    def split_of(self, recording: Recording, start: float = 0, end: float = math.inf) -> str | None:
        """The split that this stretch of the recording or of a copy had; of several, the one that taught the most."""
        names = [recording.digest, *self._fingerprints.copies(recording.fingerprint)]
        spans = (span for name in names for span in self._spans.get(name, ()))
        return min((s for a, b, s in spans if min(b, end) - max(a, start) > 0.02), key=SPLITS.index, default=None)


def draw_splits(keys: "CorpusKeys", groups: Mapping[str, tuple[str, str]], kept: Mapping[str, str]) -> dict[str, str]:
    """Each id's split, from the `splits` file or else by its (group, stratum).

    `kept` holds the splits that a pretrained model saw. What it learnt from must not become test data.
    """
    if keys.splits is not None:
        splits = dict(read_splits(keys.splits, list(groups)))
        if leaked := [name for name, split in kept.items() if split != "test" and splits[name] == "test"]:
            raise InputError(f"{keys.splits}: tests on {leaked[0]}, which the pretrained model has learnt from")
        return splits
    drawn = assign(groups.values(), keys.split_seed, keys.folds, keys.fold)
    settled = {groups[name][0]: split for name, split in sorted(kept.items(), key=lambda p: -SPLITS.index(p[1]))}
    if kept:
        if "test" not in (drawn | settled).values():  # the lot fell on what the model knows, so draw from the rest
            drawn = assign((g for g in groups.values() if g[0] not in settled), keys.split_seed, keys.folds, keys.fold)
        drawn |= settled
        logger.info("%d items keep the split that they had for the pretrained model", len(kept))
    return {name: drawn[group] for name, (group, _) in groups.items()}
