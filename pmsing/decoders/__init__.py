"""From class probabilities to segments. Nothing here imports torch, so an exported model can use it too."""

from typing import Any

import numpy as np

from pmsing.decoders.frames import FrameDecoder
from pmsing.decoders.viterbi import ViterbiDecoder
from pmsing.labels import CLASSES
from singlab.segments import Segment

__all__ = ["FrameDecoder", "ViterbiDecoder", "segments_of"]


def segments_of(
    decoder: Any, probabilities: np.ndarray, hop: float, duration: float, classes: tuple[str, ...]
) -> list[Segment]:
    """A user's decoder for the three modes need not take `classes`."""
    return decoder(probabilities, hop, duration, **({} if classes == CLASSES else {"classes": classes}))
