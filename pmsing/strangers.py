"""Models for unseen singers: random synthetic voices, then real clips, tested by leaving one singer out."""

import copy
import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from pmsing.clip_scores import Verdict, clip_scores, verdict
from pmsing.data.clips import ClipCorpus
from pmsing.data.corpus import Corpus, Utterance
from pmsing.data.dataset import Dataset, corpus_of
from pmsing.data.synthetic.voices import random_voices
from pmsing.detection import Detection
from pmsing.models import PhonationModel
from pmsing.scoring import predict
from pmsing.training import DetectionKeys, DetectionRecipe
from singlab.errors import InputError
from singlab.io.corpora import SYNTHETIC
from singlab.io.text_table import fraction, span
from singlab.limits import MOST, Count
from singlab.training.brain import BaseBrain
from singlab.training.keys import RunKeys
from singlab.training.run import Run

logger = logging.getLogger(__name__)

VOICES = "voices"  # the one name that all the synthetic singers go by


class VoicesKeys(DetectionKeys):
    unhashed = DetectionKeys.unhashed - {"number_of_epochs"}  # more epochs would change what is fine-tuned

    number_of_epochs: int = Field(ge=1, le=MOST)
    pretrained: None = None
    labels: None = None  # the synthetic voices sing the three modes
    voices: int = Field(ge=20, le=100_000)


class StrangersKeys(VoicesKeys):
    tuning_epochs: Count
    tuning_lrs: Annotated[list[NonNegativeFloat], Field(min_length=1)]
    replayed: NonNegativeInt


class VoicesRecipe(DetectionRecipe):
    """Trains on the synthetic voices. A subclass goes on to learn from `clips`, and stores their scores."""

    Keys: ClassVar[type[RunKeys]] = VoicesKeys
    splices = False  # the clips into utterances
    scoring_keys = frozenset()

    clips: list[Utterance]
    spliced: list[Utterance]

    def _dataset(self) -> Dataset:
        """The synthetic voices are its source singer. All the real clips are for training."""
        voices, self.clips = random_voices(self.cache, self.keys.voices, self.keys.synthetic_seed), []
        corpus, self.spliced = Corpus(SYNTHETIC, tuple(voices)), []
        if self.keys.data_folder is not None:
            real = corpus_of(self.keys)
            if not isinstance(real, ClipCorpus) or len(real.singers) < 3:
                raise InputError(f"{self.keys.data_folder}: expected single-mode clips by 3 or more singers (VocalSet)")
            self.clips, name = [replace(clip, split="train") for clip in real.utterances], real.name
            if self.splices:
                self.spliced = real.arrange({clip.id: "train" for clip in self.clips}, self.cache, self.keys.split_seed)
            else:
                name = name.removeprefix("spliced ")
            corpus = Corpus(f"{SYNTHETIC} voices and {name}", (*voices, *self.clips), real.note)
        splits = {utterance.id: utterance.split for utterance in corpus.utterances}
        return Dataset(corpus, [VOICES], splits, voices + self.spliced, "singer", "by singer")

    def taught(self) -> list[Utterance]:
        return super().taught() + self.spliced

    def typical(self) -> list[Utterance]:
        return self.spliced or self.clips or self.taught()

    def needed(self) -> tuple[list[Utterance], list[Utterance]]:
        learnt, tested = super().needed()
        return learnt + self.clips, tested

    def provenance(self) -> dict[str, Any]:
        heard = replace(self.dataset, sources=sorted({clip.singer for clip in self.clips}))
        scores = {"unseen_singers": self.facts["clips"]} if "clips" in self.facts else {}
        return super().provenance() | {"seen": heard.seen()} | scores

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        lines = [super().summary(results)]
        figures = [
            ("clips_before_tuning", "accuracy", "Real clips right, with no real singing in training"),
            ("clips", "accuracy", "Real clips right, leaving one singer out"),
            ("clips", "in_order", "One singer's pairs in order of pressedness"),
        ]
        for scores, name, title in ((results.get(key, {}), name, title) for key, name, title in figures):
            if name in scores:
                spread = f" ({span(scores[f'{name}_interval'])})" if scores[f"{name}_interval"] else ""
                lines.append(f"{title}: {fraction(scores[name])}{spread}")
        return "\n".join(lines)


class StrangersRecipe(VoicesRecipe):
    """Fine-tunes the whole network on the real clips."""

    Keys = StrangersKeys
    splices = True

    def train(self, run: Run) -> BaseBrain | None:
        brain = super().train(run)
        if not self.clips:
            return brain
        singers, tuned = (
            frozenset(clip.singer for clip in self.clips),
            functools.cache(functools.partial(self._tuned, run)),
        )

        def guesses(taught: frozenset[str], lr: float, singer: str) -> list[Verdict]:
            return self._guesses(tuned(taught, lr), [clip for clip in self.clips if clip.singer == singer])

        def best_lr(known: frozenset[str]) -> float:
            """By leaving out each of the `known` singers in turn. No other singer has a say."""
            return max(
                self.keys.tuning_lrs,
                key=lambda lr: sum(v.true == v.found for one in known for v in guesses(known - {one}, lr, one)),
            )

        lrs = {singer: best_lr(singers - {singer}) for singer in sorted(singers)}
        clips = clip_scores([v for singer, lr in lrs.items() for v in guesses(singers - {singer}, lr, singer)])
        untuned = clip_scores([v for singer in lrs for v in guesses(frozenset(), 0, singer)])
        self.model.load_state_dict(tuned(singers, chosen := best_lr(singers)).state_dict())
        for singer, lr in lrs.items():
            clips["by_singer"][singer]["lr"] = lr
        self.facts |= {"clips": clips, "clips_before_tuning": untuned, "tuning_lr": chosen}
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

    def _guesses(self, model: PhonationModel, clips: Sequence[Utterance]) -> list[Verdict]:
        return [verdict(clip, Detection(found, clip.duration)) for clip, found in predict(model, self.batches(clips))]
