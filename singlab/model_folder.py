"""A trained model on disk: `config.json`, `model.safetensors` and a model card. Loading one runs no code from it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors.torch
import torch
from torch import nn

from singlab import registry
from singlab.errors import InputError
from singlab.io.files import atomic, digest, file_digest, read_json, write_json
from singlab.io.hub import hub_folder, on_the_hub
from singlab.limits import parameter_limit
from singlab.model_card import CardFacts, corpora_of, keep_edited_card, write_card

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"
PARTS = ("frontend", "network", "decoder")


class Model(nn.Module):
    """A front end, a network and a decoder. Testing and inference run the same three."""

    task: ClassVar[str]
    card: ClassVar[CardFacts]
    labels: tuple[str, ...]  # the network's outputs, in order

    def __init__(self, frontend: Any, network: Any, decoder: Any) -> None:
        super().__init__()
        self.frontend, self.network, self.decoder = frontend, network, decoder
        self.provenance: dict[str, Any] = {}

    @classmethod
    def with_labels(cls, labels: tuple[str, ...], *parts: Any) -> Self:
        """The model of a stored config. Most tasks have one set of labels."""
        if labels != cls.labels:
            raise InputError(f"not a {cls.task} model with the labels {', '.join(cls.labels)}")
        return cls(*parts)

    @property
    def corpora(self) -> list[str]:
        """What a loaded model learnt from, the first first, each with what must be said about it."""
        return corpora_of(self.provenance)

    def check_rate(self, name: object, sample_rate: int) -> None:
        if sample_rate < (needed := 2 * float(self.frontend.bandwidth)):
            raise InputError(
                f"{name}: its sample rate of {sample_rate} Hz is too low for this model, which was trained on "
                f"sound up to {needed / 2:g} Hz and needs at least {needed:g} Hz"
            )

    def describe(self) -> dict[str, Any]:
        return {name: registry.describe(getattr(self, name)) for name in PARTS}

    def save(self, folder: Path, provenance: Mapping[str, Any]) -> None:
        config: dict[str, Any] = {"format_version": FORMAT_VERSION, "task": self.task, "labels": self.labels}
        weights = {name: value.detach().cpu().contiguous().clone() for name, value in self.state_dict().items()}
        config |= {**self.describe(), "provenance": provenance}
        keep_edited_card(folder)
        with atomic(folder, durable=True) as partial:
            write_json(partial / CONFIG, config)
            write_card(partial, config, self.card)
            (partial / WEIGHTS).write_bytes(safetensors.torch.save(weights))

    def add_scores(self, folder: Path, scores: str) -> None:
        """To the card in the folder where it was just saved."""
        write_card(folder, read_json(folder / CONFIG), self.card, scores)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a model folder, or the run folder that holds one. The model is on the CPU, in eval mode."""
        folder = locate(folder)
        config = read_json(folder / CONFIG)
        try:
            if config["format_version"] > FORMAT_VERSION:
                raise InputError(f"format version {config['format_version']} needs a newer singlab")
            if config["task"] != cls.task:
                raise InputError(f"not a {cls.task} model")
            labels = tuple(map(str, config["labels"]))
            # Initial weights must not use up the caller's seed.
            with torch.random.fork_rng(devices=[]), parameter_limit():
                model = cls.with_labels(labels, *(registry.build(config[name], len(labels)) for name in PARTS))
            model.provenance = dict(config["provenance"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{folder / CONFIG}: not a singlab model's config ({error})") from None
        except InputError as error:
            raise InputError(f"{folder / CONFIG}: {error}") from None
        try:
            weights = safetensors.torch.load_file(folder / WEIGHTS)
            model.load_state_dict(weights, strict=True)
        except (safetensors.SafetensorError, RuntimeError):
            raise InputError(f"{folder / WEIGHTS}: damaged, or not the weights that {CONFIG} describes") from None
        if not all(value.isfinite().all() for value in weights.values()):
            raise InputError(f"{folder / WEIGHTS}: holds NaN or infinite weights")
        return model.eval()


def _require_ours(config: Path) -> None:
    content = read_json(config)
    if not isinstance(content, dict) or not {"format_version", "task", *PARTS} <= content.keys():
        raise InputError("not a singlab model")


def locate(folder: Path) -> Path:
    """The model folder on this machine. One on the Hugging Face Hub, as hf://user/repo, is downloaded once."""
    if on_the_hub(folder):
        return hub_folder(folder, CONFIG, WEIGHTS, _require_ours)
    for candidate in (folder, folder / "model"):
        if (candidate / CONFIG).is_file() and (candidate / WEIGHTS).is_file():
            return candidate
    raise InputError(f"{folder}: not a model folder, which holds {CONFIG} and {WEIGHTS}")


def task_of(folder: Path) -> str | None:
    config = read_json(locate(folder) / CONFIG)
    return config.get("task") if isinstance(config, dict) else None


def model_digest(folder: Path) -> str:
    """Identifies a model by what it computes, wherever it lies."""
    folder = locate(folder)
    config = read_json(folder / CONFIG)
    return digest([file_digest(folder / WEIGHTS), [config[name] for name in PARTS]])
