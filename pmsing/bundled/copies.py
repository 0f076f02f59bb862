"""A real clip's measures, and those of its copies in other rooms, at other pitches, with vibrato and in noise."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import fft

from pmsing.data.corpus import Utterance
from pmsing.models import Frontend
from pmsing.models.measured import MEASURES
from singlab.io.audio import Audio
from singlab.voice.augmentation import Augmentation, coloured_noise
from singlab.voice.bending import bend

MOST_SECONDS = 2  # of a copy; a longer clip is cropped at random
REST_SECONDS = 0.25  # before and after a noisy copy
VIBRATO_HZ, VIBRATO_SEMITONES = (4.5, 6.5), (0.3, 1.0)


class Copies(NamedTuple):
    """Means of the normalised measures. Row i of `noisy` is row i of `quiet` with noise added."""

    original: np.ndarray  # (MEASURES,)
    quiet: np.ndarray  # (copies, MEASURES)
    noisy: np.ndarray


def _with_vibrato(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    turns = rng.uniform(*VIBRATO_HZ) * np.arange(100 * len(samples) // rate + 1) / 100 + rng.random()
    return bend(samples, rng.uniform(*VIBRATO_SEMITONES) * np.sin(2 * np.pi * turns))


def measure_copies(clip: Utterance, frontend: Frontend, change: Augmentation, snr_db: tuple[float, float]) -> Copies:
    """Every other copy gets a vibrato: VocalSet's belt often has one, and that must not give the mode away."""
    rate, rng = frontend.sample_rate, np.random.default_rng(int(clip.recording.digest, 16))
    samples, rest = Audio(clip.recording.path).read(rate), round(REST_SECONDS * rate)
    sung = np.concatenate([samples[round(s.onset * rate) : round(s.offset * rate)] for s in clip.segments])

    @torch.no_grad()
    def measured(waveform: np.ndarray, margin: int = 0) -> np.ndarray:
        features = frontend.normalise(frontend(torch.from_numpy(waveform.astype(np.float32)).to(frontend.mean.device)))
        skipped = margin // frontend.hop_samples
        return features[skipped : len(features) - skipped, -MEASURES:].mean(dim=0).cpu().numpy()

    quiet, noisy = [], []
    for copy in range(change.copies):
        crop = sung[rng.integers(max(len(sung) - MOST_SECONDS * rate, 0) + 1) :][: MOST_SECONDS * rate]
        crop = _with_vibrato(crop, rate, rng) if copy % 2 else crop
        changed = change(crop, rate, 2 ** (rng.uniform(*change.semitones) / 12), rng)
        size = len(changed) + 2 * rest
        noise = fft.irfft(coloured_noise(size, rate, rng, darkest=0.7), size)
        noise *= changed.std() / noise.std() * 10 ** (-rng.uniform(*snr_db) / 20)
        quiet.append(measured(changed))
        noisy.append(measured(np.pad(changed, rest) + noise, rest))
    return Copies(measured(sung), np.array(quiet), np.array(noisy))
