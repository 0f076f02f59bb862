"""Training, validation and test sets that depend on `split_seed` alone, and the file that records them."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from singlab.errors import InputError, Problems
from singlab.io.cache import Recording
from singlab.io.delimited import as_text, read_table
from singlab.io.files import digest, read_text
from singlab.io.fingerprints import BITS, Fingerprints

if TYPE_CHECKING:
    from singlab.training.keys import CorpusKeys

logger = logging.getLogger(__name__)

SPLITS = ("train", "valid", "test")
UNUSED = "unused"
WITH_COPIES = "copies of a recording are not looked for"


def shuffled(groups: Iterable[str], *seed: object) -> list[str]:
    """Each group once, in the order of a hash, which no label, file order or library version can change."""
    return sorted(set(groups), key=lambda group: digest([*seed, group]))


def assign(
    groups: Iterable[tuple[str, str]], split_seed: int, folds: int | None = None, fold: int = 0
) -> dict[str, str]:
    """The split of each group, given as (group, stratum). Each stratum is divided 60/20/20.

    With `folds`, each group is tested in exactly one fold, and a quarter of the others validate.
    """
    strata = defaultdict(set)
    for group, stratum in groups:
        strata[stratum].add(group)
    result: dict[str, str] = {}
    for stratum in sorted(strata):
        ordered = shuffled(strata[stratum], split_seed)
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


class Item(NamedTuple):
    """An utterance or a song, as a split sees it."""

    id: str
    group: str  # what stays on one side with it
    stratum: str  # the groups that are divided 60/20/20 among themselves
    earlier: str | None = None  # its split for the pretrained model, if that has heard it
    given: str = ""  # its split, if the corpus fixes one


def divide(keys: "CorpusKeys", items: Sequence[Item], corpus: str) -> dict[str, str]:
    """Each item's split: from the `splits` file, or as the corpus gives it, as a pretrained model had it, or drawn.

    What a pretrained model has learnt from never becomes test data.
    """
    splits = _drawn(keys, items) if keys.splits is None else dict(read_splits(keys.splits, [i.id for i in items]))
    for item in items:
        if splits[item.id] == "test" and item.earlier not in (None, "test"):
            raise InputError(f"{keys.splits or corpus}: tests on {item.id}, which the pretrained model has learnt from")
    return splits


def _drawn(keys: "CorpusKeys", items: Sequence[Item]) -> dict[str, str]:
    given = {item.group: item.given for item in items if item.given not in ("", UNUSED)}
    free = [item for item in items if not item.given and item.group not in given]

    def draw(some: Iterable[Item]) -> dict[str, str]:
        strata = {item.group: item.stratum for item in reversed(list(some))}
        return assign(strata.items(), keys.split_seed, keys.folds, keys.fold)

    drawn = draw(free)
    # A group takes the split of its item that taught the pretrained model the most.
    settled = {item.group: split for split in reversed(SPLITS) for item in free if item.earlier == split}
    if settled:
        if "test" not in (drawn | settled).values():  # the lot fell on what the model knows, so draw from the rest
            drawn = draw(item for item in free if item.group not in settled)
        drawn |= settled
        logger.info(
            "%d items keep the split that they had for the pretrained model", sum(bool(i.earlier) for i in free)
        )
    if "test" in given.values():  # the corpus has its test set, so the share drawn for one trains
        drawn = {group: "train" if split == "test" else split for group, split in drawn.items()}
    return {item.id: item.given or given.get(item.group) or drawn[item.group] for item in items}
