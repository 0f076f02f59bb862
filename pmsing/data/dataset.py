"""A corpus divided for one experiment: who is the source singer, and what is trained and tested on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pmsing.data.corpus import Corpus, Utterance, labels_digest
from pmsing.data.loading import load_corpus
from singlab.cache import Cache
from singlab.delimited import format_table
from singlab.errors import InputError, suggestion
from singlab.files import digest
from singlab.splits import SPLITS, UNUSED, draw_splits
from singlab.training.keys import CorpusKeys, Names

PAPER_SOURCE = "DM"


class DataKeys(CorpusKeys):
    """The YAML keys that choose and divide a phonation corpus."""

    source_singer: Names = None
    split_by: Literal["utterance", "song", "singer"] = "utterance"
    label_map: dict[str, str] = {}


@dataclass(frozen=True)
class Dataset:
    corpus: Corpus
    sources: list[str]  # the singers whose labels are trained on
    splits: Mapping[str, str]  # of the corpus's own utterances or clips, by id
    utterances: list[Utterance]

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
    return f"{utterance.recording.digest}@{utterance.start:.2f}+{utterance.duration:.2f}"


def _inherited(utterances: Sequence[Utterance], seen: Mapping[str, str]) -> dict[str, str]:
    """The split of the earlier utterances that each overlaps, since corrected labels can move the cuts."""
    spans: dict[str, list[tuple[float, float, str]]] = {}
    for key, split in seen.items():
        audio, _, times = key.partition("@")
        start, duration = map(float, times.split("+"))
        spans.setdefault(audio, []).append((start, start + duration, split))
    result = {}
    for u in utterances:
        first, last = (u.start + u.segments[0].onset, u.start + u.segments[-1].offset) if u.segments else (0, 1)
        overlapping = [s for a, b, s in spans.get(u.recording.digest, []) if min(b, last) - max(a, first) > 0.02]
        if overlapping:
            result[u.id] = min(overlapping, key=SPLITS.index)
    return result


def known_singers(names: Sequence[str], corpus: Corpus, key: str) -> list[str]:
    """`names` as the corpus spells them."""
    spellings = {s.casefold(): s for s in corpus.singers} | {s: s for s in corpus.singers}
    for name in names:
        if name not in spellings and name.casefold() not in spellings:
            hint = suggestion(name, corpus.singers)
            raise InputError(f"{key}: no singer '{name}'{hint}; the corpus has {', '.join(corpus.singers)}")
    return sorted({spellings.get(name) or spellings[name.casefold()] for name in names})


def _sources(keys: DataKeys, corpus: Corpus) -> list[str]:
    if keys.source_singer is None:
        return [PAPER_SOURCE] if PAPER_SOURCE in corpus.singers and keys.split_by != "singer" else corpus.singers
    if keys.source_singer == ["all"]:
        return corpus.singers
    return known_singers(keys.source_singer, corpus, "source_singer")


def _splits(keys: DataKeys, corpus: Corpus, sources: Sequence[str], seen: Mapping[str, str]) -> dict[str, str]:
    by_singer = sources if keys.split_by == "singer" else []
    groups = {
        u.id: (u.singer, "") if u.singer in by_singer else corpus.group(u, keys.split_by) for u in corpus.utterances
    }
    return draw_splits(keys, groups, _inherited(corpus.utterances, seen))


def corpus_of(keys: DataKeys) -> Corpus:
    cache, folder = Cache(keys.cache_folder), keys.data_folder
    if folder is None:
        from pmsing.data.synthetic import synthetic_folder  # slow to import, and real corpora never need it

        folder = synthetic_folder(cache, keys.synthetic_seed, keys.synthetic_size)
    return load_corpus(folder, cache, keys.label_map, keys.skip_bad_files)


def divide(keys: DataKeys, corpus: Corpus, seen: Mapping[str, str]) -> Dataset:
    """`seen` is `Dataset.seen` of the model that the run starts from, if any."""
    sources = _sources(keys, corpus)
    splits = _splits(keys, corpus, sources, seen)
    arranged = corpus.arrange(splits, Cache(keys.cache_folder), keys.split_seed)
    return Dataset(corpus, sources, splits, [u for u in arranged if u.split != UNUSED])


def require(dataset: Dataset, splits: Sequence[str], singers: Sequence[str]) -> None:
    for split in splits:
        if not any(utterance.events for utterance in dataset.part(split, singers)):
            raise InputError(
                f"{dataset.corpus.name}: the {split} set of {', '.join(singers)} holds no singing. A split needs "
                "at least 3 utterances, songs or singers (see split_by), and no fewer than there are folds."
            )
