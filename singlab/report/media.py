"""The sound and the picture that a page carries. Both are made block by block."""

import io

import numpy as np

from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.io.encoding import mp3

PLAY_RATE, BIT_RATE = 32_000, 64_000  # 29 MB an hour; at twice the bit rate, LAME can overflow FFmpeg's buffer
RATE, WINDOW, HOP = 16_000, 512, 160
MAX_COLUMNS = 16_000  # browsers refuse much wider images
RANGE_DB = 75


def sound(audio: Audio) -> bytes:
    """What the model heard, in the one format that every browser plays."""
    return mp3(audio, PLAY_RATE, BIT_RATE)


def spectrogram(audio: Audio, duration: float) -> bytes:
    """A JPEG from 0 to 8 kHz. In a long recording each column is the mean power of several frames."""
    from matplotlib.image import imsave

    pooled = int(duration * RATE / HOP // MAX_COLUMNS) + 1
    window, columns = np.hanning(WINDOW).astype(np.float32), []
    for chunk in overlapping(audio.blocks(RATE), HOP * pooled * (2048 // pooled + 1), 2 * HOP):
        padded = np.pad(chunk.data, ((WINDOW - HOP) // 2, WINDOW))
        frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[chunk.start : chunk.end : HOP]
        power = np.abs(np.fft.rfft(frames * window)) ** 2
        columns.append(np.add.reduceat(power, np.arange(0, len(power), pooled)) / pooled)
    decibels, buffer = 10 * np.log10(np.concatenate(columns).T + 1e-10), io.BytesIO()
    top = max(float(decibels.max()), -20)
    imsave(buffer, decibels, vmin=top - RANGE_DB, vmax=top, cmap="magma", origin="lower", format="jpeg")
    return buffer.getvalue()
