"""Phonation mode detection: breathy, neutral and pressed singing, with onsets and offsets."""

from typing import TYPE_CHECKING, Any

from pmsing.detection import Detection

if TYPE_CHECKING:
    from pmsing.detector import Detector

__all__ = ["Detection", "Detector"]


def __getattr__(name: str) -> Any:
    if name == "Detector":  # on first use, since it imports torch
        from pmsing.detector import Detector

        return Detector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
