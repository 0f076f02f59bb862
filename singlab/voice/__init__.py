"""A source-filter model of a singing voice, for corpora that need no recordings."""

from singlab.voice.room import Room
from singlab.voice.singer import FRAME_RATE, SAMPLE_RATE, Controls, Voice, sing

__all__ = ["FRAME_RATE", "SAMPLE_RATE", "Controls", "Room", "Voice", "sing"]
