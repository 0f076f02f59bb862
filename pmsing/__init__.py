"""Phonation mode detection (breathy, neutral and pressed singing, with onsets and offsets), and voice measures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pmsing.bundled import BUNDLED
from pmsing.detection import Detection

if TYPE_CHECKING:
    from pmsing.detector import Detector
    from pmsing.measurement import Measurement
    from pmsing.meter import Meter, measure

__all__ = ["BUNDLED", "Detection", "Detector", "Measurement", "Meter", "measure"]
_MODULES = {"Detector": "detector", "Measurement": "measurement", "Meter": "meter", "measure": "meter"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:  # on first use, since they import torch
        return getattr(import_module(f"pmsing.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
