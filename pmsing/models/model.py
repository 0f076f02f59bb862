"""A whole phonation model: waveform → features → class probabilities → segments."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmsing.labels import CLASSES
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.model_folder import Model
from singlab.segments import Segment
from singlab.sequences import Padding

FEATURE_CHUNK = 4096  # frames computed at once


class PhonationModel(Model):
    task = "phonation"
    labels = CLASSES

    def __init__(self, frontend: Any, network: Any, decoder: Any) -> None:
        super().__init__(frontend, network, decoder)
        if (size := getattr(network, "input_size", frontend.size)) != frontend.size:
            raise InputError(f"the network's input_size is {size}, but the front end gives {frontend.size} features")
        self.stride: int = getattr(network, "stride", 1)

    def feature_blocks(self, audio: Audio) -> Iterator[np.ndarray]:
        """Consecutive (frames, size) blocks of features, equal to those of the whole recording at once."""
        hop, context = self.frontend.hop_samples, self.frontend.context
        device = self.frontend.mean.device
        for chunk in overlapping(audio.blocks(self.frontend.sample_rate), FEATURE_CHUNK * hop, context * hop):
            with torch.no_grad():
                features = self.frontend(torch.from_numpy(chunk.data).to(device))
            yield features[chunk.start // hop : -(-chunk.end // hop)].cpu().numpy()

    def inputs(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Padding]:
        """What the network takes: normalised features, padded with zeros to a multiple of its stride."""
        if extra := -features.shape[1] % self.stride:
            features = F.pad(features, (0, 0, 0, extra))
        padding = Padding.of(features, lengths)
        return padding.zero(self.frontend.normalise(features)), padding

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, size) and each row's frame count → class probabilities (batch, frames, 4)."""
        probabilities = self.network(*self.inputs(features, lengths))[:, : features.shape[1]]
        if self.training:
            return probabilities
        # No corpus holds digital silence, so the network's opinion of it is worthless.
        rest = F.one_hot(lengths.new_zeros(()), len(CLASSES)).to(probabilities)
        return torch.where(self.frontend.silent(features)[..., None], rest, probabilities)

    def segments(self, probabilities: np.ndarray, duration: float) -> list[Segment]:
        """One recording's (frames, 4) probabilities as segments that end by `duration`."""
        return self.decoder(probabilities, self.frontend.hop, duration)
