"""A recording as an MP3 file's bytes."""

import io

import av
import numpy as np

from singlab.io.audio import Audio


def mp3(audio: Audio, rate: int, bit_rate: int) -> bytes:
    """Encodes block by block, in one channel."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        stream = container.add_stream("libmp3lame", rate=rate, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        for block in audio.blocks(rate):
            frame = av.AudioFrame.from_ndarray(np.clip(block, -1, 1)[None], format="fltp", layout="mono")
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return buffer.getvalue()
