"""A quality model for few ratings: a linear rater on measures of singing and on a frozen speech encoder."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from singlab.analysis.autocorrelation import RATE
from singlab.analysis.contours import contours_of
from singlab.analysis.pitch import PitchTracker
from singlab.analysis.voicing import HOP, Voicing, periodicity_and_level
from singlab.analysis.whisper import WhisperEncoder
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.limits import Bands, Count, Width
from singlab.model_folder import Model
from singlab.registry import register
from singlab.segments import Segment
from tgcritic.assessment import CLASSES, Assessment
from tgcritic.models.cross import CrossMel
from tgcritic.models.model import CRITIC_CARD, WINDOWS_AT_ONCE, require_singing
from tgcritic.models.singing import FEWEST_FRAMES, NAMES, singing_measures

LEVEL_DB = -23  # to which singing is brought


def _gain(voicing: Voicing) -> np.float32:
    return np.float32(10 ** ((LEVEL_DB - voicing.level_db) / 20))


@register("speech_and_singing")
class WindowMeasures(nn.Module):
    """A vector per window: the measures of its singing, then each layer's mean and deviation over the voiced frames.

    None of it tells a song's length.
    """

    measures = len(NAMES)

    def __init__(self, width: Width = 512, layers: Annotated[int, Field(ge=0, le=64)] = 6, mels: Bands = 80) -> None:
        super().__init__()
        self.encoder = WhisperEncoder(width, layers, mels).requires_grad_(False)
        self.mel, self.tracker, self.bandwidth = CrossMel(), PitchTracker(), RATE / 2
        self.mels = mels
        self.width, self.layers, self.size = width, layers, self.measures + 2 * width * (layers + 1)

    def windows(self, audio: Audio, voicing: Voicing, starts: np.ndarray, frames: int) -> Iterator[np.ndarray]:
        """(windows, samples) in batches of bounded size. A shorter recording repeats."""
        gain, length, offset = _gain(voicing), frames * HOP, 0
        for chunk in overlapping(audio.blocks(RATE), WINDOWS_AT_ONCE * length // 2, length):
            own = [start for start in starts * HOP - offset + chunk.start if chunk.start <= start < chunk.end]
            if own:
                yield np.stack([np.resize(chunk.data[start : start + length], length) for start in own]) * gain
            offset += chunk.end - chunk.start

    def measure(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The measures of its singing, and the 10 ms frames over which the encoder's statistics are taken."""
        contours = contours_of(Audio(window, RATE))
        voiced = np.isfinite(contours.midi)
        return singing_measures(contours), voiced | (voiced.sum() < FEWEST_FRAMES)

    @torch.no_grad()
    def forward(self, windows: np.ndarray) -> np.ndarray:
        """(windows, samples) → (windows, size)."""
        device = self.encoder.window.device
        states = torch.stack(self.encoder.eval()(torch.from_numpy(windows).to(device)), dim=1)
        vectors = []
        for window, layers in zip(windows, states, strict=True):  # (layers, frames, width), 20 ms apart
            measures, counted = self.measure(window)
            layers = layers[:, torch.from_numpy(counted[::2][: layers.shape[1]].copy()).to(device)]
            statistics = torch.stack([layers.mean(dim=1), layers.std(dim=1)], dim=1)
            vectors.append(np.concatenate([measures, statistics.flatten().cpu().numpy()]))
        return np.stack(vectors)


@register("linear_rater")
class LinearRater(nn.Linear):
    """Predicts a rating, and from its distance to two thresholds the classes' probabilities."""

    thresholds: Tensor
    spread: Tensor

    def __init__(self, size: Count) -> None:
        super().__init__(size, 1)
        self.register_buffer("thresholds", torch.tensor([-1.0, 1.0]))
        self.register_buffer("spread", torch.tensor(1.0))

    @torch.no_grad()
    def probabilities(self, vectors: np.ndarray) -> np.ndarray:
        rating = self(torch.as_tensor(vectors).to(self.weight))
        not_inferior, awesome = ((rating - self.thresholds) / self.spread).sigmoid().T
        return torch.stack([awesome, not_inferior - awesome, 1 - not_inferior], dim=1).cpu().numpy()


class FewShotModel(Model):
    task = "few-shot quality"
    labels, card = CLASSES, CRITIC_CARD

    def voicing(self, audio: Audio, left_out: Sequence[Segment] = ()) -> Voicing:
        voicing = self.frontend.mel.voicing(periodicity_and_level(audio, left_out))
        require_singing(audio.name, voicing, self.frontend.mel)
        return voicing

    def vectors(self, audio: Audio, voicing: Voicing) -> Iterator[np.ndarray]:
        windows = self.frontend.windows(audio, voicing, self.decoder.starts(voicing), self.decoder.frames)
        return map(self.frontend, windows)

    def levelled(self, window: np.ndarray) -> np.ndarray:
        """A changed window, with its singing back at the level that `windows` gives."""
        voicing = self.frontend.mel.voicing(periodicity_and_level(Audio(window, RATE)))
        return window * _gain(voicing) if voicing.singing.any() else window

    def hear(self, audio: Audio, left_out: Sequence[Segment] = ()) -> Assessment:
        voicing = self.voicing(audio, left_out)
        probabilities = np.concatenate([self.network.probabilities(some) for some in self.vectors(audio, voicing)])
        return self.decoder(probabilities, self.decoder.starts(voicing), audio.seconds_read)
