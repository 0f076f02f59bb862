"""The parts of a quality model. Importing this package registers their names."""

from tgcritic.models.cross import CrossEncoder, CrossMel, TimbreModel, TimbreStatistics
from tgcritic.models.fewshot import FewShotModel, LinearRater, WindowMeasures
from tgcritic.models.frontend import CriticFrontend
from tgcritic.models.kuaishou import BiDenseNet
from tgcritic.models.model import QualityModel, WindowDecoder
from tgcritic.models.nus20 import NUS20, HistogramFrontend
from tgcritic.models.nus21 import NUS21
from tgcritic.models.tgcritic import TGCritic
from tgcritic.models.tuning import TuningMeasures

__all__ = [
    "NUS20",
    "NUS21",
    "BiDenseNet",
    "CriticFrontend",
    "CrossEncoder",
    "CrossMel",
    "FewShotModel",
    "HistogramFrontend",
    "LinearRater",
    "QualityModel",
    "TGCritic",
    "TimbreModel",
    "TimbreStatistics",
    "TuningMeasures",
    "WindowDecoder",
    "WindowMeasures",
]
