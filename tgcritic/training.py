"""The recipe that trains TG-Critic, in one step or two (section 3.1)."""

import copy
import functools
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor
from torch.utils.data import DataLoader

from singlab.device import pick_precision, to_device
from singlab.errors import InputError
from singlab.io.files import remove
from singlab.limits import Count, Size
from singlab.training import distributed
from singlab.training.brain import BaseBrain
from singlab.training.keys import RunKeys
from singlab.training.loading import make_loader
from singlab.training.run import CHECKPOINTS, Run, checkpoint_folders, saved_epochs, trained_epochs
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS
from tgcritic.assessment import Assessment
from tgcritic.augmentation import AugmentationKeys, augmented_examples
from tgcritic.brains import CriticBrain
from tgcritic.data.corpus import Song
from tgcritic.data.dataset import Dataset, with_classes
from tgcritic.data.features import Example, cached_examples
from tgcritic.data.windows import Embeddings, Item, RandomWindows, Windows, in_batches
from tgcritic.models import QualityModel
from tgcritic.song_recipe import RatingRecipe
from tgcritic.timbre.source import EncoderSource

logger = logging.getLogger(__name__)

TRAINING_HOP = 8  # frames between the starts of the windows that training draws from
WINDOWS_PER_SONG = 3  # in an epoch whose length is not set
FIRST_STEP_FACTS = ("epochs", "best_epoch", "valid", "seconds_per_epoch")
CPU_HOURS = 3  # a longer training starts on a CPU only when that is asked for by name


class CriticKeys(AugmentationKeys):
    unhashed = AugmentationKeys.unhashed | {"timbre_encoder"}  # its weights' hash stands in

    strategy: Literal["two_step", "one_step"] | None = None
    second_step_lr: PositiveFloat | None = None
    batches_per_epoch: Count | None
    select_by: Literal["accuracy", "loss"]
    training_frames: Size
    validation_windows: Count | None = 8000  # the most in an epoch: half as many as the paper trains on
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
    Brain = CriticBrain
    Keys: ClassVar[type[RunKeys]] = CriticKeys
    objects = ("frontend", "network", "decoder", "opt_class")
    optional_objects = (*RatingRecipe.optional_objects, "loss", "lr_annealing")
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
        self.augmentation = self.keys.make_augmentation()
        self.encoder, self.encoder_name = None, self.parent.get("timbre_encoder")
        if self.keys.pretrained is None and self.model.frontend.encoder is not None:
            self.encoder = encoder or EncoderSource(self.keys.timbre_encoder, self.keys, self.encoder_dataset())
            self.inputs["timbre_weights"], self.encoder_name = self.encoder.digest, self.encoder.name
        if self.hparams.get("loss") and hasattr(self.model.network, "training_loss"):
            raise InputError(
                f"loss: {type(self.model.network).__name__} has a training_loss of its own, so set it to null"
            )
        # A network with one branch has nothing to train in a second step.
        parts = [getattr(self.model.network, name, None) for name in ("branch", "timbre")]
        self.two_steps = self.keys.strategy == "two_step" and None not in parts and self.keys.number_of_epochs > 0
        self.first_step = self.model.network.first_step() if self.two_steps else self.model.network
        self.embeddings: dict[str, list[np.ndarray]] = {}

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

    def check_run(self, run: Run) -> None:
        super().check_run(run)
        if self.keys.device == "auto" and not (torch.cuda.is_available() or run.test_only or self.keys.debug):
            done = max(trained_epochs(run.folder), self.trainings * saved_epochs(run.folder))
            epochs = self.trainings * self.keys.number_of_epochs - done
            distributed.on_main(lambda: self._refuse_days_on_a_cpu(epochs))

    def prepare(self) -> None:
        if self.encoder is not None and self.folder is not None:
            begun = (checkpoint_folders(folder.parent) for folder in self.folder.glob(f"**/{CHECKPOINTS}"))
            self.encoder.checkpoint = next((own[max(own)] / "model.ckpt" for own in begun if own), None)
        super().prepare()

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

    def make_features(self) -> None:
        super().make_features()
        songs = self.dataset.part(*SPLITS) if self.keys.number_of_epochs else self.dataset.part("test")
        examples = self.examples_of(songs)
        self.left_out = sorted({song.id for song in songs} - {example.song.id for example in examples})
        self.examples = {split: [e for e in examples if e.song.split == split] for split in SPLITS}
        for split in {song.split for song in songs} - {example.song.split for example in examples}:
            raise InputError(f"{self.corpus}: no song of the {split} set holds enough singing")
        if self.augmentation is not None:
            taught = [example.song for example in self.examples["train"]]
            self.examples["train"] += augmented_examples(taught, self.model, self.augmentation, self.cache)
        if self.keys.pretrained is None:
            self.model.frontend.fit([example.song_vector for example in self.examples["train"]])

    def make_brain(self, run: Run) -> CriticBrain:
        """In two steps this one trains the CQT branch alone, under a head of its own."""
        model = QualityModel(self.model.frontend, self.first_step, self.model.decoder)
        return self.brain_for(run, {"model": model}, self.title)

    def scoring_windows(self, split: str) -> tuple[Windows, list[list[Item]]]:
        """The windows that score each song. Validation takes at most `validation_windows` of them."""
        windows = Windows(self.examples[split], self.model, self.model.decoder.frames, self.model.decoder.hop)
        return windows, windows.spread(self.keys.validation_windows if split == "valid" else None)

    def batches_of(self, split: str) -> DataLoader:
        """Training draws windows at random. In the second step, their embeddings stand in for them."""
        keys, examples = self.keys, self.examples[split]
        items: Any
        if split == "train":
            windows = Windows(examples, self.model, keys.training_frames, TRAINING_HOP)
            items = RandomWindows(len(examples), self.batches_per_epoch, keys.batch_size, keys.seed)
        else:
            windows, by_song = self.scoring_windows(split)
            items = in_batches(list(itertools.chain(*by_song)), keys.batch_size)
        dataset = Embeddings(examples, self.embeddings[split]) if split in self.embeddings else windows
        return make_loader(dataset, items, keys, every_epoch=split != "test")

    def second_step_brain(self, run: Run) -> CriticBrain:
        """Trains a new head and the Timbre Branch on the first step's frozen branch, whose outputs it computes once.

        It belongs to one epoch of the first step. If more epochs find a better one, it starts afresh.
        """
        self.facts["first_step"] = first = {key: self.facts[key] for key in FIRST_STEP_FACTS}
        second, lr = run.part(f"second_step_from_epoch_{first['best_epoch']}"), self.keys.second_step_lr
        logger.info(
            "Second step: a new head and the Timbre Branch, on the frozen branch of epoch %d", first["best_epoch"]
        )
        schedule = self.settings.build_anew(["lr_annealing"], lr=lr)
        optimizer = functools.partial(self.hparams["opt_class"], lr=lr)
        brain = self.brain_for(second, self.modules(), f"{self.title}, second step", opt_class=optimizer, **schedule)
        brain.earlier_epochs = first["epochs"]
        brain.freeze(self.model.network.branch)
        if not run.test_only and trained_epochs(second.folder) < self.keys.number_of_epochs:
            self.embeddings = {split: self._embed(split) for split in ("train", "valid")}
        return brain

    def train(self, run: Run) -> BaseBrain | None:
        brain = super().train(run)
        if self.two_steps:
            brain = self.second_step_brain(run)
            self.fit(brain, self.loader("train"), self.loader("valid"))
        return brain

    def test(self, run: Run, brain: CriticBrain) -> dict[str, Any]:
        if "first_step" in self.facts:
            self.facts["seconds_per_epoch"] = self.facts["first_step"][
                "seconds_per_epoch"
            ]  # the second's is negligible
            for stale in set(run.folder.glob("second_step_from_epoch_*")) - {brain.run.folder}:
                remove(stale)
        return super().test(run, brain)

    @torch.no_grad()
    def _embed(self, split: str) -> list[np.ndarray]:
        """The frozen branch's output for each song's scoring windows. Each process takes some of the songs."""
        windows, by_song = self.scoring_windows(split)
        own = by_song[distributed.rank() :: distributed.size()]
        batches = [batch for items in own for batch in in_batches(items, self.keys.batch_size)]
        self.model.eval()
        parts: dict[int, list[Tensor]] = defaultdict(list)
        for batch in make_loader(windows, batches, self.keys, every_epoch=False):
            parts[batch.songs[0]].append(self.model.network.embed(to_device(batch.inputs, self.model.frontend.device)))
        found = dict(distributed.gathered([(song, torch.cat(rows).cpu().numpy()) for song, rows in parts.items()]))
        return [found[song] for song in range(len(by_song))]

    def assessed(self, brain: CriticBrain) -> list[tuple[Song, Assessment]]:
        brain.test(self.batches_of("test"))
        pairs, decoder = [], self.model.decoder
        for index, windows in itertools.groupby(brain.windows, lambda window: window[0]):
            example = self.examples["test"][index]
            probabilities, song = np.array([own for *_, own in windows]), example.song
            pairs.append((song, decoder(probabilities, decoder.starts(example.voicing), song.recording.duration)))
        return pairs

    def data_facts(self) -> dict[str, Any]:
        return super().data_facts() | {"timbre_encoder": self.encoder_name}
