"""The Liljencrants-Fant (LF) glottal source, shaped by Fant's single parameter Rd.

A low Rd (0.3) is a tight, pressed voice with strong high harmonics; a high one (2.7) is lax and breathy.
"""

from functools import cache

import numpy as np
from scipy import fft, optimize

RD_RANGE = (0.3, 2.7)
SHAPES = 96  # Rd values in the table, evenly spaced in log Rd
POINTS = 4096  # per period


def lf_pulse(rd: float) -> np.ndarray:
    """One period of the glottal flow's derivative, -1 at the instant of closure."""
    ra, rk = (4.8 * rd - 1) / 100, (22.4 + 11.8 * rd) / 100
    rg = rk / (4 * (0.11 * rd / (0.5 + 1.2 * rk) - ra))
    peak = 1 / (2 * rg)
    closure = peak * (1 + rk)
    decay = optimize.brentq(lambda e: e * ra - 1 + np.exp(-e * (1 - closure)), 1e-3, 2 / ra)
    t = np.arange(POINTS) / POINTS
    opening, closing = t[t <= closure], t[t > closure]
    tail = (np.exp(-decay * (1 - closure)) - np.exp(-decay * (closing - closure))) / (decay * ra)
    sine = -np.sin(np.pi * opening / peak) / np.sin(np.pi * closure / peak)

    def pulse(growth: float) -> np.ndarray:
        return np.concatenate([sine * np.exp(growth * (opening - closure)), tail])

    return pulse(optimize.brentq(lambda growth: pulse(growth).sum(), -20, 100))  # the flow returns to zero


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Each shape's harmonics at unit power, and its flow at unit peak."""
    pulses = np.stack([lf_pulse(rd) for rd in np.geomspace(*RD_RANGE, SHAPES)])
    flows = np.cumsum(pulses, axis=1)
    harmonics = fft.rfft(pulses / pulses.std(axis=1, keepdims=True))
    return harmonics.astype(np.complex64), (flows / flows.max(axis=1, keepdims=True)).astype(np.float32)


def glottal_source(
    f0: np.ndarray, rd: np.ndarray, jitter: np.ndarray, sample_rate: int, hop: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The flow's derivative and the flow, `hop` samples for each frame of the controls.

    `jitter` is the relative deviation of each period's length. Amplitudes (shimmer) deviate 5 times as much.
    """
    samples = len(f0) * hop
    edges = np.arange(len(f0) + 1) * hop
    cycles = np.concatenate([[0], np.cumsum(f0) * hop / sample_rate])
    ideal = np.interp(np.arange(int(cycles[-1]) + 1), cycles, edges)
    frame = np.minimum(ideal // hop, len(f0) - 1).astype(int)
    periods = np.append(np.diff(ideal), sample_rate / f0[-1])
    # Each start moves by itself, so that periods vary while the timing never drifts.
    starts = ideal + periods * jitter[frame] * rng.standard_normal(len(ideal)) / np.sqrt(2)
    starts = np.concatenate([[0], starts[1:], [max(ideal[-1] + 1.01 * periods[-1], samples)]])
    counts = np.diff(np.minimum(np.ceil(starts), samples).astype(int))

    harmonics, flows = _tables()
    pulses = fft.irfft(harmonics[:, : int(0.49 * sample_rate / f0.max()) + 1], POINTS).ravel()  # no aliasing
    scaled = np.log(np.clip(rd[frame], *RD_RANGE) / RD_RANGE[0]) / np.log(RD_RANGE[1] / RD_RANGE[0])
    row = np.rint(scaled * (SHAPES - 1)) * POINTS
    step = (POINTS - 1) / np.diff(starts)
    position = np.arange(samples) * np.repeat(step, counts) + np.repeat(row - starts[:-1] * step, counts)
    index = np.minimum(position.astype(np.int32), len(pulses) - 2)
    low = pulses.take(index)
    source = low + (position - index).astype(np.float32) * (pulses[1:].take(index) - low)
    shimmer = np.exp(5 * jitter[frame] * rng.standard_normal(len(frame))).astype(np.float32)
    return source * np.repeat(shimmer, counts), flows.ravel().take(index)
