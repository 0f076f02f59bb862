"""The parts of a quality model. Importing this package registers their names."""

from tgcritic.models.cross import CrossEncoder, CrossMel, TimbreModel, TimbreStatistics
from tgcritic.models.frontend import CriticFrontend
from tgcritic.models.model import QualityModel, WindowDecoder
from tgcritic.models.tgcritic import TGCritic

__all__ = [
    "CriticFrontend",
    "CrossEncoder",
    "CrossMel",
    "QualityModel",
    "TGCritic",
    "TimbreModel",
    "TimbreStatistics",
    "WindowDecoder",
]
