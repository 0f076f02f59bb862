"""CROSS, the singer embedding of Lee and Nam (2019), and the timbre vector made from it (section 2.1)."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from singlab.analysis.voicing import Voicing, detect_singing
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.model_card import CardFacts
from singlab.model_folder import Model
from singlab.registry import register

RATE, N_FFT, HOP, MELS = 22_050, 1024, 512, 128
WINDOW, STEP = 129, 43  # frames: 3 s, and 1 s
MEAN, DEVIATION = 0.10185046, 0.21093594  # of the log-mels that CROSS was trained on
EMBEDDING = 256

Share = Annotated[float, Field(gt=0, le=1)]


@register("cross_mel")
class CrossMel(nn.Module):
    """CROSS's input, and the voicing detector that decides which of its windows count.

    Sound above `f_max` is dropped and the singing is brought to `level_db`, so that neither a file's sample rate
    nor its gain passes for timbre.
    """

    filters: Tensor
    window: Tensor

    def __init__(
        self,
        f_max: Annotated[float, Field(ge=2000, le=RATE / 2)] = 7600,
        level_db: float | None = -23,
        min_periodicity: Share = 0.6,
        range_db: PositiveFloat = 30,
        min_singing: Share = 0.7,
    ) -> None:
        super().__init__()
        self.bandwidth, self.level_db, self.min_singing = f_max, level_db, min_singing
        self.thresholds = min_periodicity, range_db
        filters = melscale_fbanks(N_FFT // 2 + 1, 0, RATE / 2, MELS, RATE, norm="slaney", mel_scale="slaney")
        kept = torch.fft.rfftfreq(N_FFT, 1 / RATE) <= f_max
        self.register_buffer("filters", filters * kept[:, None], persistent=False)
        self.register_buffer("window", torch.hann_window(N_FFT), persistent=False)

    def voicing(self, measures: np.ndarray) -> Voicing:
        return detect_singing(measures, *self.thresholds)

    def log_mel(self, waveform: Tensor) -> Tensor:
        """(samples,) at 22,050 Hz → (frames, 128), before normalisation."""
        mode = "reflect" if len(waveform) > N_FFT // 2 else "constant"
        spectrum = torch.stft(waveform, N_FFT, HOP, window=self.window, pad_mode=mode, return_complex=True)
        return torch.log10(1 + 10 * spectrum.abs().T @ self.filters)

    def mel_blocks(self, audio: Audio, voicing: Voicing) -> Iterator[np.ndarray]:
        gain = 1 if self.level_db is None else 10 ** ((self.level_db - voicing.level_db) / 20)
        for chunk in overlapping(audio.blocks(RATE), 1024 * HOP, N_FFT):
            mels = self.log_mel(torch.from_numpy(chunk.data).to(self.window.device) * gain)
            yield mels[chunk.start // HOP : -(-chunk.end // HOP)].cpu().numpy()

    def counted(self, starts: np.ndarray, voicing: Voicing) -> np.ndarray:
        """Whether the windows that begin at these mel frames pass the 70% rule."""
        return voicing.share(starts * HOP / RATE, WINDOW * HOP / RATE) >= self.min_singing


@register("cross")
class CrossEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = [(MELS, 128, 3), *[(128, 128, 3)] * 3, (128, EMBEDDING, 1)]
        self.convs = nn.ModuleList(nn.Conv1d(a, b, size, padding=size // 2) for a, b, size in shapes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(b, eps=1e-3) for _, b, _ in shapes)

    def forward(self, log_mels: Tensor) -> Tensor:
        """(windows, 129, 128) → (windows, 256)."""
        x = (log_mels.transpose(1, 2) - MEAN) / DEVIATION
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = nn.functional.leaky_relu(norm(conv(x)), 0.2)
            x = nn.functional.max_pool1d(x, 3) if conv is not self.convs[-1] else x
        return x.mean(dim=2)


@register("timbre_statistics")
class TimbreStatistics:
    """A (windows, 256) timbregram → the timbre vector: min-max over the whole, then mean and variance in time."""

    def __init__(self) -> None:
        self.size = 2 * EMBEDDING

    def __call__(self, timbregram: np.ndarray) -> np.ndarray:
        scaled = (timbregram - timbregram.min()) / max(np.ptp(timbregram), 1e-12)
        return np.concatenate([scaled.mean(axis=0), scaled.var(axis=0)])


@torch.no_grad()
def timbregram(mel: CrossMel, encoder: CrossEncoder, audio: Audio, voicing: Voicing) -> np.ndarray:
    """An embedding for each second whose 3 s window passes the 70% rule. The mels are computed once for all."""
    parts, offset = [np.zeros((0, EMBEDDING), np.float32)], 0
    for chunk in overlapping(mel.mel_blocks(audio, voicing), 64 * STEP, WINDOW):
        starts = np.arange(chunk.start, min(chunk.end, len(chunk.data) - WINDOW + 1), STEP)
        if len(starts := starts[mel.counted(starts - chunk.start + offset, voicing)]):
            windows = torch.from_numpy(chunk.data[starts[:, None] + np.arange(WINDOW)])
            parts.append(encoder(windows.to(mel.window.device)).cpu().numpy())
        offset += chunk.end - chunk.start
    return np.concatenate(parts)


class TimbreModel(Model):
    task = "timbre"
    card = CardFacts(
        "It embeds a singer's timbre, for TG-Critic's Timbre Branch.",
        "tgcritic train tgcritic --data_folder=DIR --timbre_encoder=MODEL",
        ("It learnt to tell its training singers apart, and may do that by their microphones too.",),
    )
    labels = ()
