"""The vocal tract: a cascade of formant resonators, and the noises of consonants and breaths."""

import numpy as np
from scipy import fft

# F1 to F4 in Hz, for a tract of length 1 (an adult man's).
VOWELS = {
    "a": (720, 1180, 2550, 3450),
    "e": (480, 1800, 2500, 3450),
    "i": (310, 2150, 2850, 3550),
    "o": (480, 850, 2500, 3350),
    "u": (340, 820, 2350, 3300),
    "ae": (650, 1620, 2450, 3450),
    "er": (490, 1350, 2250, 3300),
}
SONORANTS = {"m": (270, 1050, 2300, 3300), "l": (360, 1250, 2750, 3450), "w": (320, 680, 2300, 3300)}
BANDWIDTHS = (80, 100, 140, 200)
# Spectral peaks as (Hz, width in octaves, relative height).
NOISES = {
    "s": ((7000, 0.45, 1.0), (4500, 0.2, 0.3)),
    "sh": ((3000, 0.35, 1.0), (5500, 0.6, 0.5)),
    "f": ((6000, 1.6, 1.0),),
    "t": ((4500, 0.8, 1.0),),
    "k": ((1900, 0.35, 1.0), (4200, 0.5, 0.4)),
    "p": ((700, 1.3, 1.0),),
    "breath": ((650, 0.35, 0.6), (1600, 0.25, 1.0), (2700, 0.2, 0.7), (4500, 0.9, 0.25)),
}
FRICATIVES, PLOSIVES = ("s", "sh", "f"), ("t", "k", "p")


def _resonators(
    centres: np.ndarray, bandwidths: np.ndarray, hz: np.ndarray, sample_rate: int, dtype: type
) -> np.ndarray:
    """The response of two-pole filters in cascade, 1 at 0 Hz. (frames, formants) → (frames, bins)."""
    delay = np.exp(-2j * np.pi * hz / sample_rate)
    radius = np.exp(-np.pi * bandwidths / sample_rate)
    a1, a2 = -2 * radius * np.cos(2 * np.pi * centres / sample_rate), radius**2
    # Written around z = 1, where the direct form would cancel to nothing in single precision.
    u = (delay - 1).astype(dtype)
    linear, square = ((value / (1 + a1 + a2)).astype(u.real.dtype) for value in (a1 + 2 * a2, a2))
    product: np.ndarray = np.ones((len(centres), len(hz)), dtype)
    for k in range(centres.shape[1]):
        product *= 1 + u * (linear[:, k, None] + square[:, k, None] * u)
    return 1 / product


def tract_response(
    formants: np.ndarray, damping: np.ndarray, length: float, hz: np.ndarray, sample_rate: int
) -> np.ndarray:
    """F1 to F4 per frame, under the fixed higher formants of a uniform tube. `damping` widens F1."""
    bandwidths = np.tile(np.array(BANDWIDTHS, float), (len(formants), 1))
    bandwidths[:, 0] *= damping
    # A tube has a formant every 1000 Hz / length; a whole number of them must fill the band.
    count = round(sample_rate / 2 * length / 1000)
    higher = (np.arange(4, count)[None] + 0.5) * sample_rate / 2 / count
    fixed = _resonators(higher, 0.07 * higher, hz, sample_rate, np.complex128) / (1 + 1j * hz / 5000)
    return _resonators(formants, bandwidths, hz, sample_rate, np.complex64) * fixed.astype(np.complex64)


def unvoiced(kind: str, samples: int, length: float, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """A fricative, a plosive (closure, then burst) or a breath, at unit level."""
    size = fft.next_fast_len(samples, real=True)
    octaves = np.log2(np.maximum(fft.rfftfreq(size, 1 / sample_rate) * length, 1), dtype=np.float32)
    shape = sum(h * np.exp(-0.5 * ((octaves - np.log2(hz)) / w) ** 2) for hz, w, h in NOISES[kind]) + 0.01
    noise = fft.irfft(fft.rfft(rng.standard_normal(size, np.float32)) * shape, size)[:samples]
    t = np.linspace(0, 1, samples, dtype=np.float32)
    envelope = np.exp(-7 * np.abs(t - 0.65)) * (t > 0.65) if kind in PLOSIVES else 4 * t * (1 - t)
    return (noise / noise.std() * envelope).astype(np.float32)
