"""A whole phonation model: waveform → features → class probabilities → segments."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmsing.decoders import segments_of
from pmsing.labels import CLASSES, MODES, checked_labels
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.model_card import CardFacts
from singlab.model_folder import Model
from singlab.segments import REST, Segment
from singlab.sequences import Padding

FEATURE_CHUNK = 4096  # frames computed at once


class PhonationModel(Model):
    task = "phonation"
    card = CardFacts(
        "It divides singing into segments, each with its onset, its offset and one of these labels: {labels}.",
        "pmsing detect song.wav --model MODEL",
        ("Another singer, microphone or room can shift all of its labels. Test it on yours before you rely on it.",),
    )
    labels: tuple[str, ...] = CLASSES

    def __init__(self, frontend: Any, network: Any, decoder: Any, modes: Sequence[str] = MODES) -> None:
        """`modes` are the labels besides rest."""
        super().__init__(frontend, network, decoder)
        self.modes = checked_labels(modes)
        self.labels = (REST, *self.modes)
        if (size := getattr(network, "input_size", frontend.size)) != frontend.size:
            raise InputError(f"the network's input_size is {size}, but the front end gives {frontend.size} features")
        self.stride: int = getattr(network, "stride", 1)

    @classmethod
    def with_labels(cls, labels: tuple[str, ...], *parts: Any) -> Self:
        if labels[:1] != (REST,):
            raise InputError(f"the first label must be {REST}")
        frontend, network, decoder = parts
        return cls(frontend, network, decoder, labels[1:])

    def feature_blocks(self, audio: Audio) -> Iterator[np.ndarray]:
        """Consecutive (frames, size) blocks of features, equal to those of the whole recording at once."""
        hop, context = self.frontend.hop_samples, self.frontend.context
        device = self.frontend.mean.device
        for chunk in overlapping(audio.blocks(self.frontend.sample_rate), FEATURE_CHUNK * hop, context * hop):
            with torch.no_grad():
                features = self.frontend(torch.from_numpy(chunk.data).to(device))
            if features.shape != (expected := (-(-len(chunk.data) // hop), self.frontend.size)):
                kind, found = type(self.frontend).__name__, tuple(features.shape)
                raise InputError(f"{kind} gave {found} for {len(chunk.data)} samples; its hop and size need {expected}")
            yield features[chunk.start // hop : -(-chunk.end // hop)].cpu().numpy()

    def inputs(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Padding]:
        """What the network takes: normalised features, padded with zeros to a multiple of its stride."""
        frames = features.shape[1]
        if torch.compiler.is_exporting() or frames % self.stride:
            features = F.pad(features, (0, 0, 0, (frames + self.stride - 1) // self.stride * self.stride - frames))
        padding = Padding.of(features, lengths)
        return padding.zero(self.frontend.normalise(features)), padding

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, size) and each row's frame count → class probabilities (batch, frames, classes)."""
        probabilities = self.network(*self.inputs(features, lengths))[:, : features.shape[1]]
        if probabilities.shape[-1] != len(self.labels):
            raise InputError(
                f"{type(self.network).__name__} has {probabilities.shape[-1]} outputs, but rest and the labels need "
                f"{len(self.labels)}. Give it an argument n_classes, which singlab fills in."
            )
        if self.training:
            return probabilities
        # No corpus holds digital silence, so the network's opinion of it is worthless.
        rest = F.one_hot(lengths.new_zeros(()), len(self.labels)).to(probabilities)
        return torch.where(self.frontend.silent(features)[..., None], rest, probabilities)

    def segments(self, probabilities: np.ndarray, duration: float) -> list[Segment]:
        """One recording's (frames, classes) probabilities as segments that end by `duration`."""
        return segments_of(self.decoder, probabilities, self.frontend.hop, duration, self.labels)
