"""A frame-by-frame analysis of a recording of any length, in chunks that stay in a core's cache."""

import itertools
from collections.abc import Callable

import numpy as np

from singlab.analysis.autocorrelation import RATE
from singlab.io.audio import Audio
from singlab.io.chunks import Chunk, overlapping
from singlab.parallel import torch_results

CHUNK = 1000  # frames
CHUNKS_AT_ONCE = 16


def frame_by_frame(audio: Audio, analyse: Callable[[np.ndarray], np.ndarray], hop: int, context: int) -> np.ndarray:
    """`analyse` turns samples at 16 kHz into (values, frames), each of which depends on `context` frames around."""

    def own_part(chunk: Chunk) -> np.ndarray:
        return analyse(chunk.data)[:, chunk.start // hop : -(-chunk.end // hop)]

    chunks, parts = overlapping(audio.blocks(RATE), CHUNK * hop, context * hop), list[np.ndarray]()
    while some := list(itertools.islice(chunks, CHUNKS_AT_ONCE)):
        parts += torch_results(own_part, some)
    return np.concatenate(parts, axis=1)
