"""The bundled detector: P-Net Lite finds the singing, and a linear model on classic voice measures names its mode."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from pmsing.labels import MODES
from pmsing.models.frontend import Frontend
from pmsing.models.lite import LiteNet
from pmsing.models.source import BANDS_HZ, SILENCE, VoiceSource
from singlab.analysis.autocorrelation import band_masks
from singlab.analysis.measures import CepstralPeak, Harmonicity, harmonic_levels
from singlab.analysis.pitch import VOICED, moving_mean
from singlab.limits import Bands, Few, Milliseconds, Size, Width, Widths
from singlab.registry import register
from singlab.sequences import Padding

SHARES_HZ = (60, 500, 1000, 2000, 3000, 4000, 5500, 7000)
PERIODICITIES, HARMONICS = len(BANDS_HZ) - 1, 4
# Pitch strength, pitch, glide, CPP, HNR, the first harmonics, and the bands' shares and periodicity. Then the room.
MEASURES = 5 + HARMONICS + len(SHARES_HZ) - 1 + PERIODICITIES + 1
ROOM_HZ, ROOM_SECONDS = (1000, 7000), 8  # the band in which the room's noise is measured, and how far to either side
QUIET_DB, NOISY_DB = -55, -25  # that noise against the voice, where the room feature is 0 and where it is 1


@register("voice_measures")
class VoiceMeasures(Frontend):
    """The features of `VoiceSource`, then classic measures as means over the voiced frames within `smoothing_ms`.

    The last feature says how noisy the room is. Breath comes and goes with the voice, so only noise that stays in
    the rests counts. Without any rest nearby, it is 0.
    """

    shares: Tensor
    room_bins: Tensor
    smoothing: Tensor

    def __init__(
        self, n_mels: Bands = 32, harmonics: Few = 8, hop_ms: Milliseconds = 20, smoothing_ms: Milliseconds = 250
    ) -> None:
        source = VoiceSource(n_mels, harmonics, hop_ms)
        reach, room_reach = round(smoothing_ms / hop_ms), round(ROOM_SECONDS / source.hop)
        size, context = source.size + MEASURES, room_reach + reach + source.context
        super().__init__(source.sample_rate, source.hop_samples, size, context, BANDS_HZ[-1], source.upper_edges)
        self.source, self.cepstral_peak, self.harmonicity = source, CepstralPeak(), Harmonicity()
        self.room_reach = room_reach
        self.of_the_voice = [*range(source.size)[source.of_the_voice], *range(source.size, size - 1)]
        constants = {
            "shares": band_masks(SHARES_HZ),
            "room_bins": band_masks(ROOM_HZ)[:, 0],
            "smoothing": torch.hann_window(2 * reach + 3, periodic=False)[1:-1],
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        tracker = self.source.tracker
        power = tracker.power(frames := tracker.frames(waveform, self.hop_samples))
        hz, strength = tracker(power, reach=3)
        own = self.source.frame_by_frame(power, hz, strength)
        features, level = self.source.in_time(own), own[:, -1]
        relative = power * 10 ** (-level[:, None] / 10)
        glide = features[:, -2].clamp(max=0.1)
        scalars = [strength, hz.log2(), glide, self.cepstral_peak(power, hz), self.harmonicity(frames, hz), level]
        spectral = [
            harmonic_levels(relative, hz, HARMONICS).clamp(min=-70),
            10 * (relative @ self.shares + 1e-7).log10(),
        ]
        measures = torch.cat([own[:, -3 - PERIODICITIES : -3], *spectral, torch.stack(scalars, dim=1)], dim=1)

        # Loud, clear and steady frames count most, so that consonants and glides tell little.
        below_loudest = features[:, -4]
        weights = ((strength - 0.4) / 0.2).clamp(0, 1) * 10 ** (below_loudest / 40) / (1 + (glide / 0.03) ** 2) + 1e-6
        weighted = torch.cat([measures * weights[:, None], weights[:, None]], dim=1)
        sums = F.conv1d(weighted.T[:, None], self.smoothing[None, None], padding=len(self.smoothing) // 2)[:, 0].T
        means = sums[:, :-1] / sums[:, -1:]
        room = (self._room_db(power, hz, strength, level) - means[:, -1] - QUIET_DB) / (NOISY_DB - QUIET_DB)
        return torch.cat([features, means[:, :-1], room.clamp(0.0, 1.5)[:, None]], dim=1)

    def _room_db(self, power: Tensor, hz: Tensor, strength: Tensor, level: Tensor) -> Tensor:
        """The least noise between the harmonics nearby, if the voice rests somewhere near."""

        def most(values: Tensor, reach: int = self.room_reach) -> Tensor:
            return F.max_pool1d(values[None], 2 * reach + 1, 1, reach)[0]

        between = ((self.source.turns / hz[:, None]).cos_() < -0.5) * self.room_bins[: len(self.source.turns)]
        noise = (power[:, : between.shape[1]] * between).sum(dim=1) / between.mean(dim=1).clamp(min=1e-3)
        noise = moving_mean(noise, 1) / moving_mean(torch.ones_like(noise), 1)
        noise_db = 10 * (noise * self.room_bins.sum() / between.shape[1] + SILENCE).log10()
        muted = most((level < 10 * np.log10(2 * SILENCE)).float(), 3) > 0  # digital silence says nothing of the room
        sounding = (strength >= VOICED) | (level > most(level) - 8) | muted
        rests = most(1 - most(sounding.float(), 1)) > 0
        return torch.where(rests, -most(-noise_db.masked_fill(muted, 100)), -1000)

    def fit(self, training_features: Iterable[Tensor]) -> None:
        super().fit(training_features)
        self.mean[-1], self.scale[-1] = 0, 1  # the network needs a quiet room to be 0

    def normalise(self, features: Tensor) -> Tensor:
        return super().normalise(features).clamp(-5, 5)

    def silent(self, features: Tensor) -> Tensor:
        return self.source.silent(features[..., : self.source.size])

    def picture(self, features: np.ndarray) -> np.ndarray:
        return self.source.picture(features)


def mode_terms(measures: Tensor) -> Tensor:
    """(..., MEASURES) → (..., 3 × MEASURES): the measures and a 1, then the same times the room, and its square."""
    room, plain = measures[..., -1:], F.pad(measures[..., :-1], (0, 1), value=1.0)
    return torch.cat([plain, room * plain, room.square() * plain], dim=-1)


def in_order(logits: Tensor, margin: float) -> Tensor:
    """The modes lie on a line, so a voice between breathy and pressed is neutral, whatever else is odd about it."""
    breathy, neutral, pressed = logits.unbind(dim=-1)
    return torch.stack([breathy, torch.maximum(neutral, (breathy + pressed) / 2 + margin), pressed], dim=-1)


@register("measured")
class MeasuredNet(nn.Module):
    """For `VoiceMeasures`. Its modes are linear in the measures, with weights that follow the room's noise."""

    def __init__(
        self,
        input_size: Size,
        frame_width: Width = 128,
        width: Width = 64,
        dilations: Widths = (1, 2, 4, 8, 16, 1),
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0,
        neutral_margin: Annotated[float, Field(allow_inf_nan=False)] = 0.25,
    ) -> None:
        super().__init__()
        self.singing = LiteNet(input_size - MEASURES, frame_width, width, dilations, dropout, n_classes=2)
        self.modes = nn.Linear(3 * MEASURES, len(MODES), bias=False)
        self.input_size, self.stride, self.neutral_margin = input_size, self.singing.stride, neutral_margin

    def forward(self, x: Tensor, padding: Padding) -> Tensor:
        rest, sung = self.singing(x[..., :-MEASURES], padding).split(1, dim=-1)
        logits = in_order(self.modes(mode_terms(x[..., -MEASURES:])).float(), self.neutral_margin)
        return torch.cat([rest, sung * logits.softmax(dim=-1)], dim=-1)
