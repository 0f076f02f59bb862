"""A model for strangers: random synthetic voices, then real clips, tested on one unheard singer at a time."""

import copy
import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from pmsing.data.clips import ClipCorpus
from pmsing.data.corpus import Corpus, Utterance
from pmsing.data.dataset import Dataset, corpus_of
from pmsing.data.synthetic.voices import random_voices
from pmsing.detection import Detection
from pmsing.labels import MODES
from pmsing.models import PhonationModel
from pmsing.scoring import predict
from pmsing.training import DetectionKeys, DetectionRecipe
from singlab.errors import InputError
from singlab.io.corpora import SYNTHETIC
from singlab.io.text_table import fraction, span
from singlab.limits import MOST, Count
from singlab.metrics.bootstrap import interval
from singlab.training.brain import BaseBrain
from singlab.training.run import Run

logger = logging.getLogger(__name__)

VOICES = "voices"  # the one name that all the synthetic singers go by


class StrangersKeys(DetectionKeys):
    unhashed = DetectionKeys.unhashed - {"number_of_epochs"}  # more epochs would change what is fine-tuned

    number_of_epochs: int = Field(ge=1, le=MOST)
    pretrained: None = None
    labels: None = None  # the synthetic voices sing the three modes
    voices: int = Field(ge=20, le=100_000)
    tuning_epochs: Count
    tuning_lrs: Annotated[list[NonNegativeFloat], Field(min_length=1)]
    replayed: NonNegativeInt


class StrangersRecipe(DetectionRecipe):
    Keys = StrangersKeys
    scoring_keys = frozenset()

    def _dataset(self) -> Dataset:
        """The synthetic voices are its source singer. Each real singer's clips are all spliced for training."""
        voices, self.clips = random_voices(self.cache, self.keys.voices, self.keys.synthetic_seed), []
        corpus, spliced = Corpus(SYNTHETIC, tuple(voices)), []
        if self.keys.data_folder is not None:
            real = corpus_of(self.keys)
            if not isinstance(real, ClipCorpus) or len(real.singers) < 3:
                raise InputError(f"{self.keys.data_folder}: expected single-mode clips by 3 or more singers (VocalSet)")
            self.clips = [replace(clip, split="train") for clip in real.utterances]
            spliced = real.arrange({clip.id: "train" for clip in self.clips}, self.cache, self.keys.split_seed)
            corpus = Corpus(f"{SYNTHETIC} voices and {real.name}", (*voices, *self.clips), real.note)
        self.spliced = spliced
        return Dataset(
            corpus, [VOICES], {u.id: u.split for u in corpus.utterances}, voices + spliced, "singer", "by singer"
        )

    def taught(self) -> list[Utterance]:
        return super().taught() + self.spliced

    def typical(self) -> list[Utterance]:
        return self.spliced or self.taught()

    def needed(self) -> tuple[list[Utterance], list[Utterance]]:
        learnt, tested = super().needed()
        return learnt + self.clips, tested

    def train(self, run: Run) -> BaseBrain | None:
        brain = super().train(run)
        if not self.clips:
            return brain
        singers, tuned = (
            frozenset(clip.singer for clip in self.clips),
            functools.cache(functools.partial(self._tuned, run)),
        )

        def guesses(taught: frozenset[str], lr: float, singer: str) -> list[tuple[str, str]]:
            return self._guesses(tuned(taught, lr), [clip for clip in self.clips if clip.singer == singer])

        def best_lr(known: frozenset[str]) -> float:
            """By leaving out each of the `known` singers in turn. No other singer has a say."""
            return max(
                self.keys.tuning_lrs,
                key=lambda lr: sum(a == b for one in known for a, b in guesses(known - {one}, lr, one)),
            )

        lrs = {singer: best_lr(singers - {singer}) for singer in sorted(singers)}
        pairs = {singer: guesses(singers - {singer}, lr, singer) for singer, lr in lrs.items()}
        untuned, chosen = {singer: guesses(frozenset(), 0, singer) for singer in sorted(singers)}, best_lr(singers)
        self.model.load_state_dict(tuned(singers, chosen).state_dict())
        clips = _clip_scores(pairs)
        clips["by_singer"] = {s: {"accuracy": _clip_scores({s: pairs[s]})["accuracy"], "lr": lrs[s]} for s in pairs}
        self.facts |= {"clips": clips, "clips_before_tuning": _clip_scores(untuned), "tuning_lr": chosen}
        return brain

    def _tuned(self, run: Run, singers: frozenset[str], lr: float) -> PhonationModel:
        """The synthetic voices' model, fine-tuned on these singers. Some voices are replayed, to keep rests known."""
        if not lr:
            return self.model
        keys, name = self.keys, "+".join(sorted(singers))
        own = run.part(f"tuning/{name}-lr{lr:g}", number_of_epochs=1 if keys.debug else keys.tuning_epochs)
        changes = {"opt_class": functools.partial(self.hparams["opt_class"], lr=lr), "lr_annealing": None}
        model = copy.deepcopy(self.model)
        brain = self.brain_for(own, {"model": model}, f"Fine-tuning on {name}", train_logger=None, **changes)
        brain.keeps_last_epoch = True  # no real singer can be spared for choosing one
        logger.info("Fine-tuning on %s at a rate of %g", name, lr)
        taught = [u for u in self.spliced if u.singer in singers] + self.dataset.part("train")[: keys.replayed]
        brain.train(self.batches(taught, keys.seed), self.batches(self.dataset.part("valid")[: keys.batch_size]))
        return model

    def _guesses(self, model: PhonationModel, clips: Sequence[Utterance]) -> list[tuple[str, str]]:
        """Each clip's true mode, and the one that is detected for longest in it, if any."""
        pairs = []
        for clip, found in predict(model, self.batches(clips)):
            seconds = Detection(found, clip.duration).seconds_by_mode()
            pairs.append((clip.segments[0].label, max(seconds, key=seconds.__getitem__) if found else ""))
        return pairs

    def provenance(self) -> dict[str, Any]:
        heard = replace(self.dataset, sources=sorted({clip.singer for clip in self.clips}))
        return super().provenance() | {"seen": heard.seen()}

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        lines = [super().summary(results)]
        titles = {"clips_before_tuning": "with no real singing in training", "clips": "leaving one singer out"}
        for own, title in ((results[key], title) for key, title in titles.items() if key in results):
            spread = f" ({span(own['accuracy_interval'])})" if own["accuracy_interval"] else ""
            lines.append(f"Real clips right, {title}: {fraction(own['accuracy'])}{spread}")
        return "\n".join(lines)


def _clip_scores(by_singer: Mapping[str, Sequence[tuple[str, str]]]) -> dict[str, Any]:
    """From each singer's (true, detected) modes. The interval resamples singers."""
    pairs = [pair for own in by_singer.values() for pair in own]
    singers = [singer for singer, own in by_singer.items() for _ in own]
    right = np.array([true == found for true, found in pairs])
    return {
        "accuracy": float(right.mean()),
        "accuracy_interval": interval(lambda index: float(right[index].mean()), singers),
        "confusion": [[pairs.count((true, found)) for found in MODES] for true in MODES],
        "clips": len(pairs),
    }
