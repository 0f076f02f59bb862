"""The recipe that trains CROSS's encoder on any singers, for when the authors' weights will not do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.utils.data import DataLoader

from singlab.code import code_digest
from singlab.errors import InputError
from singlab.io.cache import mapped
from singlab.io.files import write_text
from singlab.limits import Count, Few
from singlab.parallel import parallel_map
from singlab.registry import describe
from singlab.training import distributed
from singlab.training.loading import Batches, make_loader
from singlab.training.run import Run
from singlab.training.settings import Settings
from singlab.training.splits import SPLITS
from tgcritic.data.corpus import Song
from tgcritic.data.dataset import Dataset, SongKeys
from tgcritic.data.features import VOICING, cached_voicing
from tgcritic.data.windows import RandomWindows
from tgcritic.models import TimbreModel
from tgcritic.models.cross import STEP, WINDOW
from tgcritic.song_recipe import SongRecipe
from tgcritic.timbre.brain import TimbreBrain

SCORED_BATCHES = 10

Take = tuple[Path, np.ndarray]  # a song's log-mels, and the starts of its windows that hold singing


class TimbreKeys(SongKeys):
    batch_size: int = Field(ge=2, le=65_536)
    batches_per_epoch: Count
    margin: PositiveFloat
    negatives: Few


class Pairs(Batches):
    """Two windows of each singer in a batch, from different songs if there are two: the room must not be the cue."""

    def __init__(self, singers: Sequence[Sequence[Take]]) -> None:
        self.singers = singers

    def __getitems__(self, items: Sequence[tuple[int, float]]) -> Tensor:
        pairs = []
        for singer, chance in dict(items).items():  # no singer twice, or a negative would be a positive
            rng, takes = np.random.default_rng(int(chance * 2**53)), self.singers[singer]
            chosen = (takes[i] for i in rng.choice(len(takes), 2, replace=len(takes) < 2))
            pairs.append([mapped(path)[rng.choice(starts) :][:WINDOW] for path, starts in chosen])
        return torch.from_numpy(np.array(pairs)).transpose(0, 1)


class TimbreRecipe(SongRecipe):
    Brain = TimbreBrain
    Keys = TimbreKeys
    objects = ("frontend", "network", "decoder", "opt_class")
    optional_objects = (*SongRecipe.optional_objects, "lr_annealing")
    model_class = TimbreModel

    def __init__(self, settings: Settings, dataset: Dataset | None = None) -> None:
        super().__init__(settings, dataset)
        if unknown := [song.id for song in self.dataset.songs if not song.singer]:
            raise InputError(f"{self.corpus}: a timbre encoder learns from known singers, and {unknown[0]} has none")
        self.dataset.require(SPLITS if self.keys.number_of_epochs else ["test"])
        self.inputs["labels"] = self.dataset.digest

    def make_features(self) -> None:
        super().make_features()
        mel = self.model.frontend
        key = [describe(mel), code_digest([mel]), VOICING]

        def take(song: Song) -> Take:
            self.model.check_rate(song.recording.path, song.recording.sample_rate)
            voicing = cached_voicing(song, mel, self.cache)
            path = self.cache.features(song.recording, key, lambda audio: mel.mel_blocks(audio, voicing))
            starts = np.arange(0, len(mapped(path)) - WINDOW + 1, STEP // 2)
            return path, starts[mel.counted(starts, voicing)]

        self.singers: dict[str, dict[str, list[Take]]] = {split: defaultdict(list) for split in SPLITS}
        songs = self.dataset.part(*SPLITS)
        for song, (path, starts) in zip(songs, parallel_map(take, songs, "features"), strict=True):
            if len(starts):
                self.singers[song.split][song.singer].append((path, starts))
        for split in SPLITS if self.keys.number_of_epochs else ["test"]:
            if len(self.singers[split]) < 2:
                raise InputError(f"{self.corpus}: the {split} set needs 2 singers with singing; give 8 or more in all")

    def batches_of(self, split: str) -> DataLoader:
        singers, training = list(self.singers[split].values()), split == "train"
        if training and min(self.keys.batch_size, len(singers)) < 2 * distributed.size():
            raise InputError(f"each of {distributed.size()} processes needs 2 singers of a batch; raise batch_size")
        count, seed = (self.keys.batches_per_epoch, self.keys.seed) if training else (SCORED_BATCHES, 0)
        drawn = RandomWindows(len(singers), count, min(self.keys.batch_size, len(singers)), seed)
        return make_loader(Pairs(singers), drawn, self.keys, every_epoch=split != "test")

    def test(self, run: Run, brain: TimbreBrain) -> dict[str, Any]:
        write_text(run.folder / "splits.csv", self.dataset.splits_csv())
        brain.test(self.batches_of("test"))
        choices = min(self.keys.negatives + 1, self.keys.batch_size, len(self.singers["test"]))
        return {"test": brain.validation_scores() | {"choices": choices}}

    @classmethod
    def summary(cls, results: Mapping[str, Any]) -> str:
        test = results["test"]
        return (
            f"Corpus: {results['corpus']}\nUnseen singers picked rightly from {test['choices']}: {test['accuracy']:.3f}"
        )
