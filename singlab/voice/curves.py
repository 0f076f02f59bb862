"""Control curves: gliding between values, drifting at random, and what fills a rest."""

import numpy as np
from scipy import ndimage

from singlab.voice.tract import FRICATIVES, PLOSIVES


def smooth(curve: np.ndarray, frames: float) -> np.ndarray:
    return ndimage.gaussian_filter1d(curve, frames, axis=0, mode="nearest")


def wander(frames: int, slowness: float, rng: np.random.Generator) -> np.ndarray:
    """A random curve of unit deviation that changes over about `slowness` frames."""
    noise = ndimage.gaussian_filter1d(rng.standard_normal(frames), slowness, mode="wrap")
    return noise * np.sqrt(2 * np.sqrt(np.pi) * slowness)


def rest_noises(
    gap_start: int, gap_end: int, amplitude: float, rng: np.random.Generator
) -> list[tuple[str, int, int, float]]:
    """What fills a rest: a breath if there is time, and mostly a consonant that leads into the next note."""
    noises = []
    consonant = min(gap_end - gap_start, int(rng.integers(8, 15))) if rng.random() < 0.8 else 0
    if consonant:
        kind = str(rng.choice(FRICATIVES + PLOSIVES))
        noises.append((kind, gap_end - consonant, consonant, amplitude * 10 ** rng.uniform(-1.1, -0.4)))
    if (room := gap_end - consonant - gap_start - 4) >= 14 and rng.random() < 0.8:
        noises.append(("breath", gap_start + 3, room, amplitude * 10 ** rng.uniform(-1.5, -0.9)))
    return noises
