"""What singlab's models share: audio, annotation files, metrics, caches, training and model folders."""

from singlab.errors import InputError, NotSoloSinging
from singlab.segments import Segment

__all__ = ["InputError", "NotSoloSinging", "Segment"]


def __getattr__(name: str) -> str:
    if name == "__version__":  # on first use, since finding it is slow
        from importlib import metadata

        return metadata.version("singlab")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
