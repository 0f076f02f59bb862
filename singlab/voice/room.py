"""The room and the microphone."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from singlab.voice.singer import SAMPLE_RATE

EQ_HZ = (80, 250, 800, 2500, 7000, 20_000)


@dataclass(frozen=True)
class Room:
    reverb_seconds: float = 0.2  # to fall by 60 dB
    direct_db: float = 15.0  # direct sound over reverberation
    microphone_db: tuple[float, ...] = (0, 0, 0, 0, 0, 0)  # the response at `EQ_HZ`
    noise_db: float = -70.0  # the noise floor's RMS, relative to full scale

    def record(self, dry: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        t = np.arange(int(self.reverb_seconds * SAMPLE_RATE)) / SAMPLE_RATE
        tail = rng.standard_normal(len(t)) * 10 ** (-3 * t / self.reverb_seconds) * (t > 0.004)
        tail = signal.lfilter([1], [1, -0.5], tail)  # walls absorb the highs
        impulse = tail / np.linalg.norm(tail) * 10 ** (-self.direct_db / 20)
        impulse[0] = 1
        response = signal.fftconvolve(impulse, self._microphone()).astype(np.float32)
        hiss = signal.lfilter([1], [1, -0.9], rng.random(len(dry)) - 0.5).astype(np.float32)
        return signal.oaconvolve(dry, response)[: len(dry)] + hiss * (10 ** (self.noise_db / 20) / hiss.std())

    def _microphone(self, taps: int = 2048) -> np.ndarray:
        """A minimum-phase filter, which delays nothing."""
        hz = np.maximum(fft.rfftfreq(taps, 1 / SAMPLE_RATE), 1)
        cepstrum = fft.irfft(np.interp(np.log(hz), np.log(EQ_HZ), self.microphone_db) * np.log(10) / 20)
        cepstrum[1 : taps // 2] *= 2
        cepstrum[taps // 2 + 1 :] = 0
        return fft.irfft(np.exp(fft.rfft(cepstrum)))
