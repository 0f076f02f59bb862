"""The VD-RANN baseline (section 4.2), reconstructed: a vowel detector, then a residual attention network."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional as F

from pmsing.labels import CLASSES
from pmsing.models.frontend import Frontend
from pmsing.models.mel import LogMel
from singlab.device import to_device
from singlab.limits import Bands, Few, Rate, Size, Widths
from singlab.registry import register
from singlab.segments import runs
from singlab.sequences import Padding

Spans = Sequence[Sequence[tuple[int, int]]]  # for each row of a batch, each segment's first and end frame

VOWEL_BAND = 1000  # Hz. Vowels are strong below this, and fricatives weak.
QUIETEST_VOWEL_DB = -50.0  # so that a recording of room noise alone has no vowels
# With `relative_level`, that limit follows the loudest and the quietest frame within this many on either side.
NEARBY_FRAMES, BELOW_PEAK_DB, ABOVE_NOISE_DB = 250, 30, 20


@register("vowel_mel")
class VowelMel(Frontend):
    """Log-mels, and as one more feature the frame's mean short-time magnitude variation, in dB."""

    def __init__(
        self,
        sample_rate: Rate = 48_000,
        n_fft: Size = 2048,
        n_mels: Bands = 128,
        f_max: PositiveFloat = 16_000,
        relative_level: bool = False,
    ) -> None:
        mel = LogMel(sample_rate, n_fft, n_mels, f_max=f_max, deltas=False, relative_level=relative_level)
        super().__init__(sample_rate, mel.hop_samples, mel.size + 1, mel.context, f_max, mel.upper_edges)
        for name, buffer in mel.state_dict().items():  # the statistics that are stored are this front end's
            mel.register_buffer(name, buffer, persistent=False)
        self.mel = mel

    def silent(self, features: Tensor) -> Tensor:
        return self.mel.silent(features)

    def picture(self, features: np.ndarray) -> np.ndarray:
        return self.mel.picture(features)

    def forward(self, waveform: Tensor) -> Tensor:
        mels, hop = self.mel(waveform), self.hop_samples
        step = next(n for n in range(max(self.sample_rate // (4 * VOWEL_BAND), 1), 0, -1) if hop % n == 0)
        window = torch.hann_window(2 * (half := self.sample_rate // (2 * VOWEL_BAND)) + 1, False, device=mels.device)
        padded = F.pad(waveform, (half, half + -len(waveform) % hop))
        low = (padded.unfold(0, len(window), step) @ (window / window.sum()))[None]
        size = hop // step  # the variation is the range within a hop's length, a period of a low voice
        variation = sum(F.max_pool1d(sign * low, size | 1, 1, size // 2) for sign in (1, -1))
        level = F.avg_pool1d(torch.as_tensor(variation), size).T
        return torch.cat([mels, 20 * level.clamp(min=1e-8 if self.mel.relative_level else 1e-5).log10()], dim=1)

    def fit(self, training_features: Iterable[Tensor]) -> None:
        super().fit(training_features)
        self.mean[-1], self.scale[-1] = 0, 1  # the detector's thresholds are in dB


def detect_vowels(
    level_db: np.ndarray, range_db: float, dip_db: float, relative: bool = False
) -> list[tuple[int, int]]:
    """Where a sigmoid of the level, centred `range_db` below the nearby peak, passes ½.

    A vowel also ends at a dip of `dip_db`, which is how a voiced consonant shows.
    """

    def around(before: int, after: int) -> np.ndarray:
        padded = np.pad(level_db, (before, after), mode="edge")
        return np.lib.stride_tricks.sliding_window_view(padded, before + after + 1)

    def peak(before: int, after: int) -> np.ndarray:
        return around(before, after).max(axis=1)

    quietest: np.ndarray | float = QUIETEST_VOWEL_DB
    if relative:
        above_noise = around(NEARBY_FRAMES, NEARBY_FRAMES).min(axis=1) + ABOVE_NOISE_DB
        quietest = np.maximum(peak(NEARBY_FRAMES, NEARBY_FRAMES) - BELOW_PEAK_DB, np.minimum(above_noise, quietest))
    evidence = 1 / (1 + np.exp(np.maximum(peak(15, 15) - range_db, quietest) - level_db.astype(float)))
    depth = np.minimum(peak(8, 0), peak(0, 8)) - level_db
    dips = [a + int(depth[a:b].argmax()) for a, b, deep in runs(depth > dip_db) if deep]
    spans: list[tuple[int, int]] = []
    for start, end, vowel in runs(evidence > 0.5):
        if vowel:
            edges = [start, *(dip for dip in dips if start + 5 <= dip <= end - 5), end]
            spans += zip(edges, edges[1:], strict=False)
    return spans


class ResidualUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


class AttentionModule(nn.Module):
    """The trunk times (1 + a soft mask), where the mask is computed at half the resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.trunk = ResidualUnit(width, width)
        self.mask = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True), ResidualUnit(width, width), nn.Conv2d(width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.trunk(x) * (1 + F.interpolate(self.mask(x), x.shape[2:], mode="bilinear").sigmoid())


@register("vd_rann")
class VDRANN(nn.Module):
    """Gives each detected vowel one mode: the mean of the network's verdicts on patches along it."""

    def __init__(
        self,
        input_size: Size = 129,
        widths: Widths = (32, 64, 128),
        patch_frames: Bands = 32,
        vowel_range_db: NonNegativeFloat = 12,
        vowel_dip_db: PositiveFloat = 1,
        n_classes: Few = len(CLASSES),
        relative_level: bool = False,
    ) -> None:
        super().__init__()
        self.input_size, self.patch_frames = input_size, patch_frames
        self.thresholds = vowel_range_db, vowel_dip_db, relative_level
        stages = [(ResidualUnit(a, b, 2), AttentionModule(b)) for a, b in zip([1, *widths], widths, strict=False)]
        self.stages = nn.Sequential(*(layer for stage in stages for layer in stage))
        # Time is averaged away but frequency is not: a mode shows in where the energy lies.
        self.head = nn.Linear(widths[-1] * -(-(input_size - 1) // 2 ** len(widths)), n_classes - 1)

    def _patches(self, start: int, end: int) -> list[np.ndarray]:
        """Frame numbers: two patches at random to train on, or else enough to cover the span."""
        spare, size = max(end - start - self.patch_frames, 0), self.patch_frames
        firsts = np.random.randint(spare + 1, size=2) if self.training else np.linspace(0, spare, -(-spare // size) + 1)
        return [start + int(first) + np.arange(size) % (end - start) for first in firsts]

    def forward(self, x: Tensor, padding: Padding, spans: Spans | None = None) -> Tensor:
        """Frame probabilities, constant over each of `spans`, which are the detected vowels unless given."""
        if spans is None:
            levels = zip(x[..., -1].float().cpu().numpy(), padding.lengths.tolist(), strict=True)
            spans = [detect_vowels(level[:length], *self.thresholds) for level, length in levels]
        owner, patches, counts = np.zeros(x.shape[:2], int), [], [0]  # owner 0 is rest
        for row, own in enumerate(spans):
            for start, end in own:
                owner[row, start:end] = len(counts)
                patches += (found := [row * x.shape[1] + frames for frames in self._patches(start, end)])
                counts.append(len(found))
        table = x.new_ones(1, 1, dtype=torch.float32)
        modes = table.new_zeros(0, self.head.out_features)
        if patches:
            # Repeats round the count up to one of a few shapes, since each shape is compiled anew.
            index = np.resize(patches, (len(patches) + -len(patches) % 16, self.patch_frames))
            logits = self._classify(x.flatten(0, 1)[to_device(torch.from_numpy(index), x.device), :-1])[: len(patches)]
            modes = torch.stack([part.mean(dim=0) for part in logits.float().split(counts[1:])]).softmax(dim=-1)
        return torch.block_diag(table, modes)[to_device(torch.from_numpy(owner), x.device)]

    def _classify(self, patches: Tensor) -> Tensor:
        """(patches, frames, mels) → logits (patches, modes)."""
        images = patches.unsqueeze(1).contiguous(memory_format=torch.channels_last)
        return self.head(self.stages(images).mean(dim=2).flatten(1))
