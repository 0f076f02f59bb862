"""A recording at another pitch, through another room, microphone and codec, and with noise."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy import fft

from singlab.io.audio import Audio
from singlab.io.encoding import mp3
from singlab.limits import Few
from singlab.validation import checked

Semitones = Annotated[float, Field(ge=-36, le=36)]
Seconds = Annotated[float, Field(ge=0.01, le=5)]
Share = Annotated[float, Field(ge=0, le=1)]

LOW_CUT_HZ, HIGH_CUT_HZ = (200, 400), (3000, 4500)  # of a narrow band, such as a phone's
CODEC_RATE, BIT_RATES = 16_000, (16_000, 24_000, 32_000)


def coloured_noise(size: int, rate: int, rng: np.random.Generator, darkest: float = 1) -> np.ndarray:
    """The spectrum of `size` samples of noise, which falls by up to `darkest` times 6 dB an octave."""
    colour = (fft.rfftfreq(size, 1 / rate).astype(np.float32) + 100) ** np.float32(-rng.uniform(0, darkest))
    return rng.standard_normal(2 * len(colour), np.float32).view(np.complex64) * colour


def _narrow_band(size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """The gains of a Butterworth band-pass filter."""
    hz, order = np.maximum(fft.rfftfreq(size, 1 / rate), 1), rng.integers(2, 9)
    low, high = rng.uniform(*LOW_CUT_HZ), rng.uniform(*HIGH_CUT_HZ)
    return (((1 + (low / hz) ** (2 * order)) * (1 + (hz / high) ** (2 * order))) ** -0.5).astype(np.float32)


def _through_a_codec(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    gain = np.float32(0.5 / max(np.abs(samples).max(), 1e-9))
    encoded = mp3(Audio(samples * gain, rate), CODEC_RATE, int(rng.choice(BIT_RATES)))
    decoded = Audio(encoded).read(rate)  # longer by the codec's delay, which comes first
    return np.resize(decoded[-len(samples) :], len(samples)) / gain


@checked
class Augmentation:
    """Makes copies of a recording. Each copy draws its own settings from these ranges.

    Parameters
    ----------
    copies
        How many to make of each recording.
    semitones
        The change of pitch. It is by resampling, so the tempo and the formants move too.
    eq_db, resonance_db
        The deviations of a microphone's response, in broad and in narrow bands.
    direct_db, reverb_seconds
        A room's direct sound over its reverberation, and the time in which that falls by 60 dB.
    snr_db
        The signal-to-noise ratio. The noise is of any colour from white to brown.
    band_share, codec_share
        The shares of the copies that are cut to a band like a phone's, and that pass through MP3 at 16 to 32 kbit/s.

    Examples
    --------
    >>> samples = np.sin(np.arange(16000) / 10, dtype=np.float32)
    >>> Augmentation(snr_db=(20, 30))(samples, 16000, speed=2, rng=np.random.default_rng(0)).shape
    (8000,)
    """

    def __init__(
        self,
        copies: Few = 12,
        semitones: tuple[Semitones, Semitones] = (-3, 9),
        eq_db: NonNegativeFloat = 3,
        resonance_db: NonNegativeFloat = 3,
        direct_db: tuple[float, float] = (12, 40),
        snr_db: tuple[float, float] = (35, 70),
        reverb_seconds: tuple[Seconds, Seconds] = (0.1, 0.5),
        band_share: Share = 0,
        codec_share: Share = 0,
    ) -> None:
        self.copies, self.semitones, self.eq_db, self.resonance_db = copies, semitones, eq_db, resonance_db
        self.direct_db, self.snr_db, self.reverb_seconds = direct_db, snr_db, reverb_seconds
        self.band_share, self.codec_share = band_share, codec_share

    def speeds(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """How fast each copy is played, as (*shape, copies)."""
        return 2 ** (rng.uniform(*self.semitones, (*shape, self.copies)) / 12)

    def _response(self, size: int, rate: int, rng: np.random.Generator) -> np.ndarray:
        octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / rate), 60) / 60)
        gain_db = np.interp(octaves, np.linspace(0, 7, 5), rng.normal(0, self.eq_db, 5))
        gain_db += np.interp(octaves, np.linspace(0, 7, 25), rng.normal(0, self.resonance_db, 25))
        time = np.arange(min(int(rng.uniform(*self.reverb_seconds) * rate), size))
        impulse = rng.standard_normal(len(time)) * 10 ** (-3 * time / len(time))
        impulse *= 10 ** (-rng.uniform(*self.direct_db) / 20) / np.linalg.norm(impulse)
        impulse[0] = 1
        return fft.rfft(impulse.astype(np.float32), size) * 10 ** (gain_db.astype(np.float32) / 20)

    def __call__(self, samples: np.ndarray, rate: int, speed: float, rng: np.random.Generator) -> np.ndarray:
        """One copy, played `speed` times as fast. Resampling, the room and the microphone share one transform."""
        size = fft.next_fast_len(len(samples) + rate // 2, real=True)
        shorter = round(size / speed)
        played = fft.irfft(fft.rfft(samples, size)[: shorter // 2 + 1], shorter)[: round(len(samples) / speed) or 1]
        size = fft.next_fast_len(len(played) + int(rate * max(*self.reverb_seconds, 0.5)), real=True)
        spectrum = fft.rfft(played, size) * self._response(size, rate, rng)
        noise = coloured_noise(size, rate, rng)
        noise *= np.linalg.norm(spectrum) / np.linalg.norm(noise) * 10 ** (-rng.uniform(*self.snr_db) / 20)
        spectrum += noise
        if self.band_share and rng.random() < self.band_share:
            spectrum *= _narrow_band(size, rate, rng)
        copy = fft.irfft(spectrum, size)[: len(played)]
        return _through_a_codec(copy, rate, rng) if self.codec_share and rng.random() < self.codec_share else copy
