"""A frozen speech encoder's hidden states as features: the wav2vec2 family, or Whisper."""

import logging
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from pmsing.models.frontend import Frontend
from singlab.analysis.whisper import WhisperEncoder, find_whisper, published_sizes
from singlab.errors import InputError
from singlab.io.files import file_digest, read_json
from singlab.io.hub import model_file
from singlab.registry import register

RATE, HOP = 16_000, 320  # of all these models
# Frames. Attention sees a window with its margins, and windows lie on one grid however a recording is chunked.
WINDOW, MARGIN = 256, 48
QUIETEST = 1e-4  # the RMS below which a window is not brought up to level
WAV2VEC2_FAMILY = ("wav2vec2", "wav2vec2-conformer", "hubert", "wavlm", "data2vec-audio", "unispeech", "unispeech-sat")

Layers = Annotated[tuple[Annotated[int, Field(ge=0, le=64)], ...], Field(min_length=1, max_length=64)]


class _Whisper(nn.Module):
    def __init__(self, config: dict[str, Any], depth: int) -> None:
        super().__init__()
        self.width = int(config["width"])
        self.model = WhisperEncoder(self.width, depth, min(int(config["mels"]), 128))

    def forward(self, window: Tensor) -> list[Tensor]:
        """Its frames are centred on whole hops, so the window moves by half of one."""
        return self.model(F.pad(window[HOP // 2 :], (0, HOP // 2 + HOP))[None] * 10 ** (-23 / 20))


class _Wav2Vec2(nn.Module):
    def __init__(self, config: dict[str, Any], depth: int) -> None:
        try:
            from transformers import AutoConfig, AutoModel
        except ImportError:
            raise InputError('this front end needs transformers: in the checkout, run pip install ".[ssl]"') from None
        super().__init__()
        # Only the family's own settings pass. Others could make transformers fetch code and run it.
        known = AutoConfig.for_model(config["model_type"]).to_dict().keys() - {"architectures", "transformers_version"}
        settings = {key: value for key, value in config.items() if key in known and not key.startswith("_")}
        settings |= {"num_hidden_layers": max(depth, 1), "add_adapter": False}
        built = AutoConfig.for_model(**settings)
        if np.prod(built.conv_stride) != HOP:
            raise InputError(f"this encoder has a frame every {np.prod(built.conv_stride)} samples, not every {HOP}")
        self.model, self.width = AutoModel.from_config(built), built.hidden_size
        if getattr(built, "do_stable_layer_norm", False):  # it follows the whole model's last layer, and not ours
            self.model.encoder.layer_norm = nn.Identity()

    def forward(self, window: Tensor) -> list[Tensor]:
        """A frame hears 400 samples, so 40 more on either side centre it on its hop."""
        return list(self.model(F.pad(window, (40, 40))[None], output_hidden_states=True).hidden_states)

    def load_published(self, source: str) -> None:
        from transformers import AutoModel
        from transformers import logging as transformers_logging

        verbosity = transformers_logging.get_verbosity()
        transformers_logging.set_verbosity(logging.ERROR)  # it would list every layer that is left out
        try:
            whole, report = AutoModel.from_pretrained(source, config=self.model.config, output_loading_info=True)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"speech_encoder: {source}: {str(error).splitlines()[0]}") from None
        finally:
            transformers_logging.set_verbosity(verbosity)
        if lacking := set(report["missing_keys"]) - {"masked_spec_embed"}:
            raise InputError(f"speech_encoder: {source} lacks the weight {min(lacking)}")
        weights = whole.state_dict()
        self.model.load_state_dict({name: weights[name].nan_to_num() for name in self.model.state_dict()})


@register("speech_encoder")
class SpeechEncoder(Frontend):
    """The chosen layers' states side by side, every 20 ms. The last feature marks digital silence.

    Parameters
    ----------
    source
        A model's name on the Hugging Face Hub, or its folder.
    layers
        0 is the input of the first transformer layer, and n the output of the nth. Later layers are not kept.
    config, weights_hash
        What a model folder stores, so that it needs neither `source` nor a network.
    """

    def __init__(
        self, source: str, layers: Layers = (2,), config: dict[str, Any] | None = None, weights_hash: str = ""
    ) -> None:
        published = config is None
        if config is None:
            source = str(Path(source).expanduser()) if source.startswith("~") else source
            config, weights_hash = _published(source, max(layers))
        if (kind := config.get("model_type")) not in ("whisper", *WAV2VEC2_FAMILY):
            raise InputError(
                f"speech_encoder: {source} is a {kind} model; expected whisper, {', '.join(WAV2VEC2_FAMILY)}"
            )
        encoder: Any = (_Whisper if kind == "whisper" else _Wav2Vec2)(config, max(layers))
        super().__init__(RATE, HOP, encoder.width * len(layers) + 1, context=WINDOW)
        self.encoder, self.layers, self.weights_hash = encoder.requires_grad_(False).eval(), layers, weights_hash
        self.stored_arguments = {"source": Path(source).name, "config": config, "weights_hash": weights_hash}
        if published and isinstance(encoder, _Whisper):
            encoder.model.load_published(find_whisper(source))
        elif published:
            encoder.load_published(source)

    def train(self, mode: bool = True) -> Any:
        return super().train(False)  # or its dropout and masking would start

    @torch.no_grad()
    def forward(self, waveform: Tensor) -> Tensor:
        frames = F.pad(waveform, (0, -len(waveform) % HOP)).view(-1, HOP)
        parts = []
        for first in range(0, len(frames), WINDOW):
            start = max(first - MARGIN, 0)
            window = frames[start : first + WINDOW + MARGIN].flatten()
            states = self.encoder((window - window.mean()) / window.std().clamp(min=QUIETEST))
            own = torch.cat([states[layer][0] for layer in self.layers], dim=1)
            parts.append(own[first - start :][: min(WINDOW, len(frames) - first)])
        return torch.cat([torch.cat(parts), (frames == 0).all(dim=1, keepdim=True)], dim=1)

    def normalise(self, features: Tensor) -> Tensor:
        """Bounded, since a few of a transformer's units now and then fire a hundred times as strongly."""
        return super().normalise(features).clamp(-5, 5)

    def silent(self, features: Tensor) -> Tensor:
        return features[..., -1] > 0

    def picture(self, features: np.ndarray) -> np.ndarray:
        return 10 * (features - features.mean(axis=0))[:, :-1].clip(-4, 4)


def _published(source: str, depth: int) -> tuple[dict[str, Any], str]:
    """A published model's settings, with no path among them, and the hash of its weights."""
    config = read_json(model_file(source, "config.json"))
    weights = model_file(source, "model.safetensors", "pytorch_model.bin")
    if not isinstance(config, dict):
        raise InputError(f"speech_encoder: {source}: its config.json is not a model's")
    layers = config.get("num_hidden_layers", 0)
    if config.get("model_type") == "whisper":
        width, layers, mels = published_sizes(weights)
        config = {"model_type": "whisper", "width": width, "mels": mels}
    if depth > layers:
        raise InputError(f"layers: {source} has the layers 0 to {layers}, and no {depth}")
    return {key: value for key, value in config.items() if not key.startswith("_")}, file_digest(weights)
