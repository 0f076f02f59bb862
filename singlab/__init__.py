"""What singlab's models share: audio, annotation files, metrics, caches, training and model folders."""

from singlab.errors import InputError, NotSoloSinging
from singlab.segments import Segment

__all__ = ["InputError", "NotSoloSinging", "Segment"]
