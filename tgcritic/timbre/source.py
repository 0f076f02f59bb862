"""Where a critic's timbre encoder comes from: the authors' CROSS, a trained folder, or training it now."""

from pathlib import Path

import torch

from singlab.errors import InputError
from singlab.io.files import digest, file_digest
from singlab.io.hub import on_the_hub
from singlab.model_folder import locate, model_digest
from singlab.training.keys import RunKeys
from singlab.training.settings import load_settings
from tgcritic.data.dataset import Dataset, SongKeys
from tgcritic.models import CrossEncoder, TimbreModel
from tgcritic.models.cross_weights import SHA256, fetch_cross, load_keras
from tgcritic.timbre.recipe import TimbreRecipe

# The keys that an encoder trained for a critic shares with it, so that it learns from the same singers.
SHARED = (SongKeys.model_fields.keys() - RunKeys.model_fields.keys()) | {
    *("data_folder", "cache_folder", "split_seed", "precision", "device", "num_workers", "max_grad_norm"),
    *("debug", "noprogressbar"),
}


class EncoderSource:
    """`choice` is auto, cross, train, or the path of a Keras file or of a timbre model's folder.

    An encoder that is trained learns from `dataset`, or else from the corpus that the keys name.
    """

    def __init__(self, choice: str, keys: SongKeys, dataset: Dataset | None = None) -> None:
        self.keys, self.dataset = keys, dataset
        self.choice = ("train" if keys.data_folder is None else "cross") if choice == "auto" else choice
        self.path = Path(self.choice).expanduser()
        if on_the_hub(self.path):
            self.path = locate(self.path)
        self.checkpoint: Path | None = None  # of a critic that has begun with this encoder
        if self.choice == "train":
            self.settings = load_settings("timbre", keys.model_dump(mode="json", include=set(SHARED)))
            self.digest, self.name = digest(self.settings.identity()), "trained on this corpus"
        elif self.choice != "cross" and self.path.is_dir():
            self.digest = model_digest(self.path)
            self.name = f"trained on {', then '.join(TimbreModel.load(self.path).corpora)}"
        elif self.choice == "cross" or self.path.is_file():
            self.digest = SHA256[:16] if self.choice == "cross" else file_digest(self.path)
            self.name = "CROSS" if SHA256.startswith(self.digest) else "a Keras file other than CROSS's"
        else:
            raise InputError(
                f"timbre_encoder: expected auto, cross, train, a file or a folder; {choice} is none of them"
            )

    def load_into(self, encoder: CrossEncoder) -> None:
        folder = self.path
        if self.choice == "train" and self.checkpoint is not None:  # trained again, it might come out otherwise
            weights, prefix = torch.load(self.checkpoint, "cpu"), "frontend.encoder."
            encoder.load_state_dict({k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)})
            return
        if self.choice == "train":
            recipe = TimbreRecipe(self.settings, self.dataset)
            recipe.complete(run := recipe.plan(self.keys.cache_folder / "runs"))
            folder = run.folder
        elif self.choice == "cross" or self.path.is_file():
            load_keras(encoder, fetch_cross(self.keys.cache_folder) if self.choice == "cross" else self.path)
            return
        encoder.load_state_dict(TimbreModel.load(folder).network.state_dict())
