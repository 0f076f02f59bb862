"""A corpus divided for one experiment: who is the source singer, and what is trained and tested on."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pmsing.data.clips import ClipCorpus
from pmsing.data.corpus import Corpus, Utterance, copies_among, describe_copies, labels_digest
from pmsing.data.loading import load_corpus
from pmsing.labels import FLOW, MODES, checked_labels
from singlab.errors import InputError, suggestion
from singlab.io.cache import Cache
from singlab.io.delimited import format_table
from singlab.io.files import digest, name_key
from singlab.training.keys import CorpusKeys, Names
from singlab.training.splits import SPLITS, UNUSED, WITH_COPIES, Item, Seen, divide

logger = logging.getLogger(__name__)

PAPER_SOURCE = "DM"
PROTOCOLS = {
    "utterance": "by utterance, as PMSing's authors do, so the songs that are tested are also trained on",
    "song": "by song",
    "singer": "by singer",
}


class DataKeys(CorpusKeys):
    """The YAML keys that choose and divide a phonation corpus."""

    unhashed = CorpusKeys.unhashed | {"split_by"}  # the hash of the split itself stands in

    labels: Names = None  # the classes besides rest; None is a pretrained model's, or else the three modes
    source_singer: Names = None
    split_by: Literal["auto", "utterance", "song", "singer"] = "auto"
    label_map: dict[str, str] = {}


@dataclass(frozen=True)
class Dataset:
    corpus: Corpus
    sources: list[str]  # the singers whose labels are trained on
    splits: Mapping[str, str]  # of the corpus's own utterances or clips, by id
    utterances: list[Utterance]
    split_by: str  # never auto
    protocol: str  # the split, in words

    def part(self, split: str, singers: Sequence[str] | None = None) -> list[Utterance]:
        """A split of the source singers, or of `singers`."""
        return [u for u in self.utterances if u.split == split and u.singer in (singers or self.sources)]

    @property
    def others(self) -> list[str]:
        """The singers who can show how a model does on a voice that it never heard."""
        return [s for s in self.corpus.singers if s not in self.sources and self.part("test", [s])]

    @property
    def digest(self) -> str:
        return digest([self.sources, labels_digest(self.utterances)])

    def splits_csv(self) -> str:
        rows = [(u.id, u.singer, u.song, self.splits[u.id]) for u in self.corpus.utterances]
        return format_table([("id", "singer", "song", "split"), *rows])

    def seen(self) -> dict[str, str]:
        """The source singers' splits by audio, with no names, for a later run to keep."""
        used = [u for u in self.corpus.utterances if u.singer in self.sources and self.splits[u.id] != UNUSED]
        return {_audio_key(u): self.splits[u.id] for u in used}


def _audio_key(utterance: Utterance) -> str:
    return f"{utterance.recording.fingerprint}@{utterance.start:.2f}+{utterance.duration:.2f}"


def _inherited(utterances: Sequence[Utterance], seen: Mapping[str, str]) -> dict[str, str]:
    """The split of the earlier utterances that each overlaps, since corrected labels can move the cuts."""
    earlier, result = Seen(seen), {}
    for u in utterances:
        first, last = (u.segments[0].onset, u.segments[-1].offset) if u.segments else (0, u.duration)
        if split := earlier.split_of(u.recording, u.start + first, u.start + last):
            result[u.id] = split
    return result


def known_singers(names: Sequence[str], corpus: Corpus, key: str) -> list[str]:
    """`names` as the corpus spells them."""
    spellings = {name_key(s): s for s in corpus.singers} | {s: s for s in corpus.singers}
    for name in names:
        if name not in spellings and name_key(name) not in spellings:
            hint = suggestion(name, corpus.singers)
            raise InputError(f"{key}: no singer '{name}'{hint}; the corpus has {', '.join(corpus.singers)}")
    return sorted({spellings.get(name) or spellings[name_key(name)] for name in names})


def _sources(keys: DataKeys, corpus: Corpus) -> list[str]:
    if keys.source_singer is None:
        return [PAPER_SOURCE] if PAPER_SOURCE in corpus.singers and keys.split_by != "singer" else corpus.singers
    if keys.source_singer == ["all"]:
        return corpus.singers
    return known_singers(keys.source_singer, corpus, "source_singer")


def _copies(keys: DataKeys, utterances: Sequence[Utterance], sources: Sequence[str]) -> dict[str, Utterance]:
    """Those to leave out, each with the one that stays: a source singer's, or else the one of the shorter name."""
    if not keys.find_copies:
        return {}
    copies = copies_among(sorted(utterances, key=lambda u: (u.singer not in sources, len(u.song), u.id)))
    for line in describe_copies(utterances, copies):
        logger.warning("%s, and is left out", line)
    return copies


def _draw(
    keys: DataKeys, corpus: Corpus, sources: Sequence[str], kept: Mapping[str, str], split_by: str
) -> dict[str, str]:
    """Each singer is divided on their own, but for those who have too few songs for that."""
    groups = {u.id: corpus.group(u, split_by) for u in corpus.utterances}
    songs = Counter(stratum for _, stratum in set(groups.values()))
    for u in corpus.utterances:
        if split_by == "singer" and u.singer in sources:
            groups[u.id] = u.singer, ""
        elif split_by == "song" and u.singer in sources and 0 < songs[u.singer] < len(SPLITS):
            groups[u.id] = groups[u.id][0], ""  # such singers are divided together
    splits = divide(keys, [Item(name, *group, kept.get(name)) for name, group in groups.items()], corpus.name)

    def of(singers: Sequence[str], split: str) -> list[Utterance]:
        return [u for u in corpus.utterances if u.singer in singers and splits[u.id] == split]

    def test_one_song(singers: Sequence[str]) -> None:
        """For those who have one or two: the song that was drawn to validate, or else the only one."""
        if not of(singers, "test"):
            unheard = (u for u in of(singers, "valid") or of(singers, "train") if kept.get(u.id, "test") == "test")
            splits.update(dict.fromkeys((u.id for u in unheard), "test"))

    if keys.folds is None:
        for singer in set(corpus.singers) - set(sources):
            test_one_song([singer])
        if split_by == "song" and of(sources, "valid"):
            test_one_song(sources)
    if split_by == "song" and not of(sources, "valid"):  # no song is left to validate, so some training utterances do
        spare = [u.id for u in reversed(of(sources, "train")) if u.id not in kept]
        earlier = [u.id for u in of(sources, "train") if kept.get(u.id) == "valid"]
        splits |= dict.fromkeys(earlier or spare[: len(spare) // 4 or len(spare) > 1], "valid")
    return splits


def _splits(
    keys: DataKeys, corpus: Corpus, sources: Sequence[str], seen: Mapping[str, str]
) -> tuple[dict[str, str], str, str]:
    """The split of each utterance that is used, what it is split by, and that in words."""
    kept = _inherited(corpus.utterances, seen)
    split_by = corpus.split_by if keys.split_by == "auto" else keys.split_by
    if keys.splits is not None:
        splits = divide(keys, [Item(u.id, "", "", kept.get(u.id)) for u in corpus.utterances], corpus.name)
        used = [u for u in corpus.utterances if splits[u.id] != UNUSED]
        copies = _copies(keys, used, sources)
        return {u.id: splits[u.id] for u in used if u.id not in copies}, split_by, f"as in {keys.splits.name}"
    copies = _copies(keys, corpus.utterances, sources)
    for copy in copies.keys() & kept.keys():  # a model that knows files by their bytes has heard the original too
        kept[copies[copy].id] = min(kept[copy], kept.get(copies[copy].id, "test"), key=SPLITS.index)
    corpus = replace(corpus, utterances=tuple(u for u in corpus.utterances if u.id not in copies))
    splits = _draw(keys, corpus, sources, kept, split_by)
    if isinstance(corpus, ClipCorpus):
        return splits, split_by, PROTOCOLS["singer"] if split_by == "singer" else "by source recording"
    tested = any(splits[u.id] == "test" for u in corpus.utterances if u.singer in sources)
    if keys.split_by == "auto" and split_by == "song" and not tested and keys.folds is None:
        words = "by utterance, as there is no song to hold out, so the songs that are tested are also trained on"
        return _draw(keys, corpus, sources, kept, "utterance"), "utterance", words
    return splits, split_by, PROTOCOLS[split_by]


def corpus_of(keys: DataKeys) -> Corpus:
    cache, folder, labels = Cache(keys.cache_folder), keys.data_folder, checked_labels(keys.labels or MODES)
    if folder is None:
        from pmsing.data.synthetic.corpus import synthetic_folder  # slow to import, and real corpora never need it

        folder = synthetic_folder(cache, keys.synthetic_seed, keys.synthetic_size, flow=FLOW in labels)
    return load_corpus(folder, cache, keys.label_map, keys.skip_bad_files, labels, keys.find_copies)


def make_dataset(keys: DataKeys, corpus: Corpus, seen: Mapping[str, str]) -> Dataset:
    """`seen` is `Dataset.seen` of the model that the run starts from, if any."""
    sources = _sources(keys, corpus)
    used, split_by, protocol = _splits(keys, corpus, sources, seen)
    protocol += "" if keys.find_copies else f"; {WITH_COPIES}"
    splits = {u.id: used.get(u.id, UNUSED) for u in corpus.utterances}
    arranged = corpus.arrange(splits, Cache(keys.cache_folder), keys.split_seed)
    return Dataset(corpus, sources, splits, [u for u in arranged if u.split != UNUSED], split_by, protocol)


def require(dataset: Dataset, splits: Sequence[str], singers: Sequence[str]) -> None:
    for split in splits:
        if not any(utterance.events for utterance in dataset.part(split, singers)):
            raise InputError(
                f"{dataset.corpus.name}: the {split} set of {', '.join(singers)} holds no singing. A split needs "
                "at least 3 utterances, songs or singers (see split_by), and no fewer than there are folds."
            )
