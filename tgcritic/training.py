"""The recipe that trains TG-Critic, in one step or two (section 3.1)."""

import copy
import functools
import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor

from singlab.device import pick_precision
from singlab.errors import InputError
from singlab.io.files import remove, remove_partials
from singlab.limits import Count, Size
from singlab.training import distributed
from singlab.training.keys import RunKeys
from singlab.training.recipe import run_recipe
from singlab.training.run import CHECKPOINTS, Run, checkpoint_folders, saved_epochs, trained_epochs
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS
from tgcritic.assessment import Assessment
from tgcritic.brains import CriticBrain
from tgcritic.data.corpus import Song
from tgcritic.data.dataset import Dataset, SongKeys, with_classes
from tgcritic.data.features import Example, RandomWindows, Windows, cached_examples
from tgcritic.models import QualityModel
from tgcritic.song_recipe import RatingRecipe
from tgcritic.timbre.source import EncoderSource

__all__ = ["CriticRecipe", "run_recipe"]

logger = logging.getLogger(__name__)

TRAINING_HOP = 8  # frames between the starts of the windows that training draws from
WINDOWS_PER_SONG = 3  # in an epoch whose length is not set
CPU_HOURS = 3  # a longer training starts on a CPU only when that is asked for by name


class CriticKeys(SongKeys):
    unhashed = SongKeys.unhashed | {"timbre_encoder"}  # its weights' hash stands in

    strategy: Literal["two_step", "one_step"] | None = None
    second_step_lr: PositiveFloat | None = None
    batches_per_epoch: Count | None
    select_by: Literal["accuracy", "loss"]
    training_frames: Size
    timbre_encoder: str = "auto"
    score_thresholds: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.score_thresholds and self.score_thresholds[0] > self.score_thresholds[1]:
            raise ValueError("score_thresholds: give the lower one first")
        if self.strategy == "two_step" and self.second_step_lr is None:
            raise ValueError("two steps need a second_step_lr")
        if self.training_frames % 4:
            raise ValueError("training_frames must be a multiple of 4")
        return self


class CriticRecipe(RatingRecipe):
    Keys: ClassVar[type[RunKeys]] = CriticKeys
    objects = ("frontend", "network", "decoder", "opt_class")
    scoring_keys = frozenset({"decoder"})
    model_class = QualityModel
    model: QualityModel

    def __init__(
        self, settings: Settings, dataset: Dataset | None = None, encoder: EncoderSource | None = None
    ) -> None:
        super().__init__(settings, dataset)
        self.dataset.require(SPLITS if self.keys.number_of_epochs else ["test"])
        self.dataset, self.thresholds = self.classed()
        self.inputs["labels"] = self.dataset.digest
        self.encoder, self.encoder_name = None, self.parent.get("timbre_encoder")
        if self.keys.pretrained is None and self.model.frontend.encoder is not None:
            self.encoder = encoder or EncoderSource(self.keys.timbre_encoder, self.keys, self.encoder_dataset())
            self.inputs["timbre_weights"], self.encoder_name = self.encoder.digest, self.encoder.name
        # A network with one branch has nothing to train in a second step.
        parts = [getattr(self.model.network, name, None) for name in ("branch", "timbre")]
        self.two_steps = self.keys.strategy == "two_step" and None not in parts and self.keys.number_of_epochs > 0
        self.first_step = self.model.network.first_step() if self.two_steps else self.model.network
        self.embeddings: dict[str, list[Tensor]] = {}

    def classed(self) -> tuple[Dataset, list[float] | None]:
        """The dataset with a class for each song, and the thresholds that cut any scores into those."""
        thresholds = self.keys.score_thresholds
        if not thresholds and not self.dataset.part("train"):
            thresholds = self.parent.get("score_thresholds")
        return with_classes(self.dataset, thresholds)

    def encoder_dataset(self) -> Dataset | None:
        return None

    @property
    def trainings(self) -> int:
        """How many critics the recipe trains."""
        return 1

    @property
    def batches_per_epoch(self) -> int:
        windows = WINDOWS_PER_SONG * len(self.dataset.part("train"))
        return self.keys.batches_per_epoch or -(-windows // self.keys.batch_size)

    def execute(self, run: Run, test_only: bool = False) -> dict[str, Any]:
        if self.keys.device == "auto" and not torch.cuda.is_available() and not test_only:
            done = max(trained_epochs(run.folder), self.trainings * saved_epochs(run.folder))
            epochs = self.trainings * self.keys.number_of_epochs - done
            distributed.on_main(lambda: self._refuse_days_on_a_cpu(epochs))
        if self.encoder is not None:
            begun = (checkpoint_folders(folder.parent) for folder in run.folder.glob(f"**/{CHECKPOINTS}"))
            self.encoder.checkpoint = next((own[max(own)] / "model.ckpt" for own in begun if own), None)
        return super().execute(run, test_only)

    def _refuse_days_on_a_cpu(self, epochs: int) -> None:
        """Times a small step on a copy of the network, before any time goes into the features."""
        network, seconds = copy.deepcopy(self.first_step), 0.0
        frontend = self.model.frontend
        inputs = torch.zeros(4, self.keys.training_frames, frontend.bins), frontend.timbre_mean.repeat(4, 1)
        mixed = pick_precision(self.keys.precision, torch.device("cpu")) == "bf16"
        for _ in range(2 * (epochs > 0)):  # the first is a warm-up
            started = time.perf_counter()
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
                logits = network(*inputs)
            logits.sum().backward()
            seconds = (time.perf_counter() - started) / len(logits)
        hours = seconds * self.keys.batch_size * self.batches_per_epoch * epochs / 3600
        if hours > CPU_HOURS:
            raise InputError(
                f"{self.settings.path} would take about {hours:.0f} hours on this CPU. Use a CUDA GPU, or --quick "
                "(as in hparams/tgcritic_quick.yaml), which takes minutes. To run it here anyway, pass --device=cpu."
            )

    def examples_of(self, songs: Sequence[Song]) -> list[Example]:
        """The features of those that hold enough singing."""
        for song in songs:
            self.model.check_rate(song.recording.path, song.recording.sample_rate)
        if self.encoder is not None:
            self.encoder.load_into(self.model.frontend.encoder)
        return cached_examples(songs, self.model, self.cache)

    def prepare(self) -> None:
        super().prepare()
        songs = self.dataset.part(*SPLITS) if self.keys.number_of_epochs else self.dataset.part("test")
        examples = self.examples_of(songs)
        self.left_out = sorted({song.id for song in songs} - {example.song.id for example in examples})
        self.examples = {split: [e for e in examples if e.song.split == split] for split in SPLITS}
        for split in {song.split for song in songs} - {example.song.split for example in examples}:
            raise InputError(f"{self.corpus}: no song of the {split} set holds enough singing")
        if self.keys.pretrained is None:
            self.model.frontend.fit([example.song_vector for example in self.examples["train"]])

    def make_brain(self, run: Run) -> CriticBrain:
        model = QualityModel(self.model.frontend, self.first_step, self.model.decoder)
        return self.hparams.get("brain", CriticBrain)({"model": model}, self.hparams, run, self.title)

    def fit(self, brain: CriticBrain) -> None:
        keys, decoder = self.keys, self.model.decoder
        train = Windows(
            self.examples["train"], self.model, keys.training_frames, TRAINING_HOP, self.embeddings.get("train", ())
        )
        valid = Windows(
            self.examples["valid"], self.model, decoder.frames, decoder.hop, self.embeddings.get("valid", ())
        )
        windows = valid.everywhere()
        brain.train(
            self.loader(train, RandomWindows(len(train.examples), self.batches_per_epoch, keys.batch_size, keys.seed)),
            self.loader(valid, [windows[i : i + keys.batch_size] for i in range(0, len(windows), keys.batch_size)]),
        )

    def train(self, run: Run, test_only: bool) -> dict[str, Any]:
        facts = super().train(run, test_only)
        if not self.two_steps:
            return facts
        # The second step belongs to one epoch of the first. If more epochs find a better one, it starts afresh.
        second = replace(run, folder=run.folder / f"second_step_from_epoch_{facts['best_epoch']}")
        logger.info(
            "Second step: a new head and the Timbre Branch, on the frozen branch of epoch %d", facts["best_epoch"]
        )
        distributed.on_main(lambda: remove_partials(second.folder / CHECKPOINTS))
        hparams = self.hparams | {
            "opt_class": functools.partial(self.hparams["opt_class"], lr=self.keys.second_step_lr)
        }
        brain = self.hparams.get("brain", CriticBrain)(
            {"model": self.model}, hparams, second, f"{self.title}, second step"
        )
        brain.freeze(self.model.network.branch)
        if not test_only and trained_epochs(second.folder) < self.keys.number_of_epochs:
            self.embeddings = {split: self._embed(self.examples[split]) for split in ("train", "valid")}
        own = self.train_brain(brain, test_only)
        if not distributed.rank():
            for stale in set(run.folder.glob("second_step_from_epoch_*")) - {second.folder}:
                remove(stale)
        return facts | {"best_epoch": own["best_epoch"], "valid": own["valid"], "first_step": facts}

    @torch.no_grad()
    def _embed(self, examples: Sequence[Example]) -> list[Tensor]:
        """The frozen branch's output for each scoring window, computed once for the whole second step."""
        self.model.eval()
        features = (example.features() for example in examples)
        batches = (self.model.windows(one, self.model.decoder.starts(one.voicing)) for one in features)
        return [torch.cat([self.model.network.embed(batch).cpu() for batch in own]) for own in batches]

    def assessed(self) -> list[tuple[Song, Assessment]]:
        return [(example.song, self.model.assess(example.features())) for example in self.examples["test"]]

    def data_facts(self) -> dict[str, Any]:
        return super().data_facts() | {"timbre_encoder": self.encoder_name}
