"""The authors' CROSS weights: fetching their Keras file and reading it. singlab never redistributes them."""

from pathlib import Path

import torch

from singlab.errors import InputError
from tgcritic.models.cross import CrossEncoder

COMMIT = "e0df33482abea8d6639284d044691ec5b29caa14"
URL = f"https://github.com/kyungyunlee/mono2mixed-singer/raw/{COMMIT}/damp_siamese/models/cross_pretrained.h5"
SHA256 = "07f94c51ac6b8caaaf3a091d35aa65eca097df927a66157529cba5df201773ba"
TOWER = "model_weights/model_1"  # for a solo voice; model_2 is for mixtures
NORM = {"weight": "gamma", "bias": "beta", "running_mean": "moving_mean", "running_var": "moving_variance"}


def fetch_cross(cache_folder: Path) -> Path:
    """Downloads the file once, and checks it against its hash."""
    import pooch

    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", "cross_pretrained.h5", cache_folder / "cross"))
    except (OSError, ValueError) as error:
        cause = "its hash is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"could not download the CROSS weights ({cause}). Get {URL} (SHA-256 {SHA256}) and pass "
            "--timbre_encoder=PATH/cross_pretrained.h5."
        ) from None


def load_keras(encoder: CrossEncoder, path: Path) -> None:
    import h5py

    state = encoder.state_dict()
    try:
        with h5py.File(path, "r") as file:

            def read(layer: str, name: str) -> torch.Tensor:
                return torch.from_numpy(file[f"{TOWER}/{layer}/{name}:0"][()])

            for i in range(len(encoder.convs)):
                state[f"convs.{i}.weight"] = read(f"conv1d_{i + 1}", "kernel").permute(2, 1, 0)
                state[f"convs.{i}.bias"] = read(f"conv1d_{i + 1}", "bias")
                state |= {f"norms.{i}.{own}": read(f"batch_normalization_{i + 1}", name) for own, name in NORM.items()}
        encoder.load_state_dict(state, strict=True)
    except (OSError, KeyError, RuntimeError):
        raise InputError(f"{path}: not CROSS's Keras file, which is at {URL}") from None
