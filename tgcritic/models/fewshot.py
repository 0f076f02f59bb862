"""A quality model for few ratings: a linear rater on a frozen speech encoder's statistics and on measures of tuning."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from singlab.analysis.autocorrelation import RATE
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
from tgcritic.models.model import WINDOWS_AT_ONCE, require_singing

LEVEL_DB = -23  # to which singing is brought
TUNING = 5  # measures
VIBRATO_FRAMES = 17  # one cycle


def tuning_measures(notes: np.ndarray) -> np.ndarray:
    """From a pitch contour: how closely held pitches keep to one semitone grid, over all voiced frames and over the
    held ones; how peaked their histogram is; the share that is held; and how much the held pitch wanders.
    """
    from scipy import ndimage  # slow to import, and no other model needs it

    voiced = ~np.isnan(notes)
    if voiced.sum() < 2 * VIBRATO_FRAMES:
        return np.array([0, 0, 0, 0, 1], np.float32)
    line = ndimage.uniform_filter1d(ndimage.median_filter(notes[voiced], 5), VIBRATO_FRAMES)
    slope = np.abs(np.gradient(line)) * 100  # semitones a second
    held = np.exp(-((slope / 2) ** 2)) + 1e-6
    on_grid = np.exp(2j * np.pi * line)
    histogram = np.bincount((line % 12 * 10).astype(int) % 120, held, 120) / held.sum()
    peaked = (ndimage.gaussian_filter1d(histogram, 1, mode="wrap") ** 2).sum() ** 0.5
    grid = abs(on_grid.mean()), abs(np.average(on_grid, weights=held))
    return np.array([*grid, peaked, held.mean(), np.minimum(slope, 4).mean() / 4], np.float32)


@register("speech_and_tuning")
class WindowMeasures(nn.Module):
    """A vector per window: the tuning, then each layer's mean and deviation in time. None tells a song's length."""

    def __init__(self, width: Width = 512, layers: Annotated[int, Field(ge=0, le=64)] = 6, mels: Bands = 80) -> None:
        super().__init__()
        self.encoder = WhisperEncoder(width, layers, mels).requires_grad_(False)
        self.mel, self.tracker, self.bandwidth = CrossMel(), PitchTracker(), RATE / 2
        self.mels = mels
        self.width, self.layers, self.size = width, layers, TUNING + 2 * width * (layers + 1)

    def windows(self, audio: Audio, voicing: Voicing, starts: np.ndarray, frames: int) -> Iterator[np.ndarray]:
        """(windows, samples) in batches of bounded size. A shorter recording repeats."""
        gain, length, offset = np.float32(10 ** ((LEVEL_DB - voicing.level_db) / 20)), frames * HOP, 0
        for chunk in overlapping(audio.blocks(RATE), WINDOWS_AT_ONCE * length // 2, length):
            own = [start for start in starts * HOP - offset + chunk.start if chunk.start <= start < chunk.end]
            if own:
                yield np.stack([np.resize(chunk.data[start : start + length], length) for start in own]) * gain
            offset += chunk.end - chunk.start

    @torch.no_grad()
    def forward(self, windows: np.ndarray) -> np.ndarray:
        states = self.encoder.eval()(torch.from_numpy(windows).to(self.encoder.window.device))
        statistics = torch.cat([part for x in states for part in (x.mean(dim=1), x.std(dim=1))], dim=1).cpu().numpy()
        tuning = [tuning_measures(self.tracker.contour(Audio(window, RATE))) for window in windows]
        return np.concatenate([tuning, statistics], axis=1)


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
    labels = CLASSES

    def voicing(self, audio: Audio, left_out: Sequence[Segment] = ()) -> Voicing:
        voicing = self.frontend.mel.voicing(periodicity_and_level(audio, left_out))
        require_singing(audio.name, voicing, self.frontend.mel)
        return voicing

    def vectors(self, audio: Audio, voicing: Voicing) -> Iterator[np.ndarray]:
        windows = self.frontend.windows(audio, voicing, self.decoder.starts(voicing), self.decoder.frames)
        return map(self.frontend, windows)

    def hear(self, audio: Audio, left_out: Sequence[Segment] = ()) -> Assessment:
        voicing = self.voicing(audio, left_out)
        probabilities = np.concatenate([self.network.probabilities(some) for some in self.vectors(audio, voicing)])
        return self.decoder(probabilities, self.decoder.starts(voicing), audio.seconds_read)
