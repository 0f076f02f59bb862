"""Copies of the training utterances at another pitch, through another room and microphone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from scipy import fft

from pmsing.data.batches import Example
from pmsing.data.corpus import Utterance
from pmsing.models import PhonationModel
from singlab.code import code_digest
from singlab.io.audio import Audio
from singlab.io.cache import Cache, Recording
from singlab.io.files import digest
from singlab.limits import Few
from singlab.parallel import parallel_map
from singlab.registry import describe
from singlab.validation import checked

Semitones = Annotated[float, Field(ge=-36, le=36)]


@checked
class Augmentation:
    """Each copy draws its own settings. They follow from the audio alone, so that all seeds share the cache."""

    def __init__(
        self,
        copies: Few = 12,
        semitones: tuple[Semitones, Semitones] = (-3, 9),
        eq_db: NonNegativeFloat = 3,
        resonance_db: NonNegativeFloat = 3,
        direct_db: tuple[float, float] = (12, 40),
        snr_db: tuple[float, float] = (35, 70),
    ) -> None:
        self.copies, self.semitones, self.eq_db, self.resonance_db = copies, semitones, eq_db, resonance_db
        self.direct_db, self.snr_db = direct_db, snr_db

    def _response(self, size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
        octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / rate), 60) / 60)
        gain_db = np.interp(octaves, np.linspace(0, 7, 5), rng.normal(0, self.eq_db, 5))
        gain_db += np.interp(octaves, np.linspace(0, 7, 25), rng.normal(0, self.resonance_db, 25))
        time = np.arange(min(int(rng.uniform(0.1, 0.5) * rate), size))
        impulse = rng.standard_normal(len(time)) * 10 ** (-3 * time / len(time))
        impulse *= 10 ** (-rng.uniform(*self.direct_db) / 20) / np.linalg.norm(impulse)
        impulse[0] = 1
        return fft.rfft(impulse.astype(np.float32), size) * 10 ** (gain_db.astype(np.float32) / 20)

    def __call__(self, samples: np.ndarray, rate: int, speed: float, rng: np.random.Generator) -> np.ndarray:
        """The samples played `speed` times as fast. Resampling, the room and the microphone share one transform."""
        size = fft.next_fast_len(len(samples) + rate // 2, real=True)
        shorter = round(size / speed)
        played = fft.irfft(fft.rfft(samples, size)[: shorter // 2 + 1], shorter)[: round(len(samples) / speed) or 1]
        size = fft.next_fast_len(len(played) + rate // 2, real=True)
        spectrum = fft.rfft(played, size) * self._response(size, rate, rng)
        noise = coloured_noise(size, rate, rng)
        noise *= np.linalg.norm(spectrum) / np.linalg.norm(noise) * 10 ** (-rng.uniform(*self.snr_db) / 20)
        return fft.irfft(spectrum + noise, size)[: len(played)]


def coloured_noise(size: int, rate: int, rng: np.random.Generator, darkest: float = 1) -> np.ndarray:
    """The spectrum of `size` samples of noise, which falls by up to `darkest` times 6 dB an octave."""
    colour = (fft.rfftfreq(size, 1 / rate).astype(np.float32) + 100) ** np.float32(-rng.uniform(0, darkest))
    return rng.standard_normal(2 * len(colour), np.float32).view(np.complex64) * colour


def augmented_examples(
    utterances: Sequence[Utterance], model: PhonationModel, augmentation: Augmentation, cache: Cache
) -> list[list[Example]]:
    """Each utterance's copies, with their labels moved to match. A recording's copies share one file of features."""
    frontend, rate = model.frontend, model.frontend.sample_rate
    settings = [describe(frontend), vars(augmentation), code_digest([frontend, augmentation, augmented_examples])]
    by_recording: dict[Recording, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        by_recording[utterance.recording].append(utterance)

    def copies_of(recording: Recording) -> list[list[Example]]:
        own, rng = by_recording[recording], np.random.default_rng(int(recording.digest, 16))
        speeds = 2 ** (rng.uniform(*augmentation.semitones, (len(own), augmentation.copies)) / 12)
        frames = np.ceil(np.array([[u.duration] for u in own]) / speeds / frontend.hop).astype(int)

        def compute(audio: Audio) -> Iterator[np.ndarray]:
            samples = audio.read(rate)
            for (i, copy), count in np.ndenumerate(frames):
                part = samples[round(own[i].start * rate) :][: round(own[i].duration * rate)]
                changed = np.resize(augmentation(part, rate, float(speeds[i, copy]), rng), count * frontend.hop_samples)
                with torch.no_grad():
                    yield frontend(torch.from_numpy(changed).to(frontend.mean.device)).cpu().numpy()

        cuts = digest([recording.digest, [(u.start, u.duration) for u in own]])
        path = cache.features(replace(recording, digest=cuts), settings, compute)
        firsts = frames.cumsum().reshape(frames.shape) - frames
        return [
            [
                Example(_faster(u, speed, first * frontend.hop), path, first, count, frontend.hop, model.labels)
                for speed, first, count in zip(*(part[i].tolist() for part in (speeds, firsts, frames)), strict=True)
            ]
            for i, u in enumerate(own)
        ]

    return [copies for own in parallel_map(copies_of, list(by_recording), "augmenting") for copies in own]


def _faster(utterance: Utterance, speed: float, start: float) -> Utterance:
    segments = tuple(replace(s, onset=s.onset / speed, offset=s.offset / speed) for s in utterance.segments)
    return replace(utterance, start=start, duration=utterance.duration / speed, segments=segments)
