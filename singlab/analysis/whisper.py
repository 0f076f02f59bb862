"""The first layers of Whisper's speech encoder (Radford et al. 2022), for windows of any length up to 30 s."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from singlab.errors import InputError
from singlab.io.hub import model_file

RATE, N_FFT, HOP, MELS, POSITIONS, HEAD_SIZE = 16_000, 400, 160, 80, 1500, 64
WEIGHTS = "model.safetensors"
LAYER = {
    "self_attn.out_proj": "self_attn.out_proj",
    "norm1": "self_attn_layer_norm",
    "linear1": "fc1",
    "linear2": "fc2",
    "norm2": "final_layer_norm",
}


def find_whisper(name: str) -> Path:
    return model_file(name, WEIGHTS)


def published_sizes(path: Path) -> tuple[int, int, int]:
    """The width, the layers and the mels of the encoder in a Whisper model's weights."""
    try:
        with safe_open(path, "pt") as file:
            prefix = _prefix(file)
            width, mels, _ = file.get_slice(f"{prefix}conv1.weight").get_shape()
            layers = sum(name.startswith(prefix) and name.endswith("fc1.weight") for name in file.keys())  # noqa: SIM118
    except (OSError, SafetensorError, ValueError):
        raise InputError(f"{path}: not the weights of a Whisper model") from None
    return width, layers, mels


def _prefix(file: Any) -> str:
    return "encoder." if "encoder.conv1.weight" in file.keys() else "model.encoder."  # noqa: SIM118


class WhisperEncoder(nn.Module):
    """transformers' own takes nothing but 30 s, which would cost six times the work and tell a clip's length."""

    filters: Tensor
    window: Tensor

    def __init__(self, width: int, layers: int, mels: int = MELS) -> None:
        from torchaudio.functional import melscale_fbanks  # slow to import, and most phonation models never need it

        super().__init__()
        self.conv1, self.conv2 = nn.Conv1d(mels, width, 3, padding=1), nn.Conv1d(width, width, 3, 2, padding=1)
        self.embed_positions = nn.Embedding(POSITIONS, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, max(width // HEAD_SIZE, 1), 4 * width, 0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        filters = melscale_fbanks(N_FFT // 2 + 1, 0, RATE / 2, mels, RATE, norm="slaney", mel_scale="slaney")
        self.register_buffer("filters", filters.T, persistent=False)
        self.register_buffer("window", torch.hann_window(N_FFT), persistent=False)

    def forward(self, waveforms: Tensor) -> list[Tensor]:
        """(windows, samples) → the (windows, frames, width) input of the first layer, and each layer's output."""
        power = torch.stft(waveforms, N_FFT, HOP, window=self.window, return_complex=True)[..., :-1].abs().square()
        mels = (self.filters @ power).clamp(min=1e-10).log10()
        x = (torch.maximum(mels, mels.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4
        x = F.gelu(self.conv2(F.gelu(self.conv1(x)))).transpose(1, 2)
        states = [x + self.embed_positions.weight[: x.shape[1]]]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return states

    def load_published(self, path: Path) -> None:
        state = {}
        try:
            with safe_open(path, "pt") as file:
                prefix = _prefix(file)

                def read(name: str) -> Tensor:
                    return file.get_tensor(prefix + name)

                state = {name: read(name) for name in self.state_dict() if not name.startswith("layers.")}
                for at in (f"layers.{i}" for i in range(len(self.layers))):
                    for kind in ("weight", "bias"):
                        state |= {f"{at}.{own}.{kind}": read(f"{at}.{name}.{kind}") for own, name in LAYER.items()}
                    query, value = (read(f"{at}.self_attn.{part}_proj.bias") for part in "qv")
                    weights = [read(f"{at}.self_attn.{part}_proj.weight") for part in "qkv"]
                    state[f"{at}.self_attn.in_proj_weight"] = torch.cat(weights)
                    state[f"{at}.self_attn.in_proj_bias"] = torch.cat([query, 0 * query, value])  # keys have none
            self.load_state_dict(state, strict=True)
        except (OSError, SafetensorError, RuntimeError):
            sizes = f"width {self.conv1.out_channels} and {len(self.layers)} or more layers"
            raise InputError(f"{path}: not a Whisper model of {sizes}") from None
