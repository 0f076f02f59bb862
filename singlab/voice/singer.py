"""From control curves to a dry waveform: glottal source and aspiration noise through the tract."""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft, ndimage

from singlab.voice.glottis import glottal_source
from singlab.voice.tract import tract_response, unvoiced

SAMPLE_RATE = 48_000
FRAME_RATE = 100
HOP = SAMPLE_RATE // FRAME_RATE
N_FFT = 4 * HOP  # a window of two hops, and two more for the formants to ring out


@dataclass(frozen=True)
class Voice:
    """What stays the same whatever a singer sings."""

    tract_length: float = 1.0  # relative to an adult man's; formants scale by its inverse
    ring_db: float = 0.0  # the singer's formant, near 3 kHz


@dataclass
class Controls:
    """What a singer does, one value per 10 ms frame."""

    f0: np.ndarray  # Hz
    level: np.ndarray  # RMS amplitude of the voice; 0 in rests
    rd: np.ndarray  # the glottal pulse's shape
    hnr_db: np.ndarray  # harmonics over aspiration noise, at the lips
    jitter: np.ndarray  # relative deviation of periods
    formants: np.ndarray  # (frames, 4) in Hz, for a tract of length 1
    # Consonants and breaths as (kind, first frame, frames, RMS amplitude).
    noises: list[tuple[str, int, int, float]] = field(default_factory=list)
    tilt_db: np.ndarray | None = None  # added to the harmonics, in full from three octaves above the fundamental


def _spectra(signal: np.ndarray) -> np.ndarray:
    """Half-overlapping Hann frames, one centred on each control frame, zero-padded for filtering."""
    window = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, HOP // 2), 2 * HOP)[::HOP]
    return fft.rfft(frames * window, N_FFT)


def _overlap_add(spectra: np.ndarray) -> np.ndarray:
    count, parts = len(spectra), N_FFT // HOP
    frames = fft.irfft(spectra, N_FFT).reshape(count, parts, HOP)
    signal = np.zeros((count + parts, HOP), np.float32)
    for part in range(parts):
        signal[part : part + count] += frames[:, part]
    return signal.ravel()[HOP // 2 :][: count * HOP]


def _unit_gain(spectra: np.ndarray, smoothing: float) -> np.ndarray:
    """The gain per frame that brings a signal to an RMS of 1."""
    parts = spectra.view(np.float32)
    power = np.einsum("fb,fb->f", parts, parts) * 2 / (N_FFT * 0.75 * HOP)
    return ndimage.gaussian_filter1d(power, smoothing, mode="nearest") ** -0.5


def sing(voice: Voice, controls: Controls, rng: np.random.Generator) -> np.ndarray:
    """The waveform at `SAMPLE_RATE`. Its loudness follows `controls.level` alone, whatever the source."""
    source, flow = glottal_source(controls.f0, controls.rd, controls.jitter, SAMPLE_RATE, HOP, rng)
    aspiration = (rng.random(len(source), np.float32) - 0.5) * (0.35 + flow)  # pulsed by the open glottis

    hz = fft.rfftfreq(N_FFT, 1 / SAMPLE_RATE)
    formants = controls.formants / voice.tract_length
    formants[:, 0] = np.maximum(formants[:, 0], 1.08 * controls.f0)  # singers keep F1 above the pitch
    formants[:, 1] = np.maximum(formants[:, 1], formants[:, 0] + 250)
    # An open glottis and a high pitch both damp the first formant.
    damping = 0.8 + 0.3 * controls.rd + controls.f0 / 600
    response = tract_response(formants, damping, voice.tract_length, hz, SAMPLE_RATE)
    ring = 10 ** (voice.ring_db / 20 * np.exp(-0.5 * ((hz - 3000 / voice.tract_length) / 600) ** 2))
    turbulence = hz / np.hypot(hz, 900) / np.hypot(1, hz / 4000)
    harmonics = _spectra(source) * response * ring.astype(np.float32)
    noise = _spectra(aspiration) * response * (ring * turbulence).astype(np.float32)

    if controls.tilt_db is not None:
        octaves = np.log2(np.maximum(hz / np.maximum(controls.f0, 300)[:, None], 1), dtype=np.float32)
        harmonics *= 10 ** (controls.tilt_db[:, None].astype(np.float32) / 20 * np.minimum(octaves / 3, 1))

    share = 1 / (1 + 10 ** (controls.hnr_db / 10))  # the noise's part of the power
    harmonics *= (_unit_gain(harmonics, 1.2) * np.sqrt(1 - share)).astype(np.float32)[:, None]
    noise *= (_unit_gain(noise, 2.5) * np.sqrt(share)).astype(np.float32)[:, None]
    middles = (np.arange(len(controls.level)) + 0.5) * HOP
    level = np.interp(np.arange(len(source)), middles, controls.level).astype(np.float32)
    signal = _overlap_add(harmonics + noise) * level
    for kind, start, frames, amplitude in controls.noises:
        part = signal[start * HOP : (start + frames) * HOP]
        part += amplitude * unvoiced(kind, len(part), voice.tract_length, SAMPLE_RATE, rng)
    return signal
