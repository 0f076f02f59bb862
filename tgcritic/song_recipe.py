"""What the critic's recipe and the timbre encoder's share: a corpus of songs, divided by singer."""

import logging
from typing import Any

from torch.utils.data import DataLoader

from singlab.figures import Description
from singlab.text_table import aligned
from singlab.training.recipe import Recipe
from singlab.training.settings import Settings
from tgcritic.data.corpus import statistics_table
from tgcritic.data.dataset import Dataset, divide, load_corpus

logger = logging.getLogger(__name__)


def _as_it_is(batch: Any) -> Any:
    return batch


class SongRecipe(Recipe):
    def __init__(self, settings: Settings, dataset: Dataset | None = None) -> None:
        """A recipe that runs within another is given its `dataset`."""
        super().__init__(settings)
        self.dataset = dataset or self.load_dataset()
        self.corpus = self.dataset.name
        self.title = f"{settings.path.stem} on {self.corpus}"

    def load_dataset(self) -> Dataset:
        return divide(self.keys, load_corpus(self.keys), self.parent.get("seen", {}))

    def prepare(self) -> None:
        logger.info("%s\n%s", self.title, aligned(statistics_table(self.dataset.songs)))

    def loader(self, dataset: Any, batches: Any) -> DataLoader:
        """For a dataset whose `__getitems__` gives whole batches."""
        return self.data_loader(dataset, batches, _as_it_is)

    def provenance(self) -> dict[str, Any]:
        return {"seen": self.parent.get("seen", {}) | self.dataset.seen()}

    @classmethod
    def describe_corpus(cls, settings: Settings) -> Description:
        recipe = cls(settings)
        return Description(recipe.corpus, statistics_table(recipe.dataset.songs))
