"""The parts of a phonation model. Importing this package registers their names."""

from pmsing.models.crnn import CRNN
from pmsing.models.decoding import FrameDecoder
from pmsing.models.frontend import LogMel
from pmsing.models.lite import LiteNet
from pmsing.models.model import PhonationModel
from pmsing.models.pnet import PNet
from pmsing.models.source import VoiceSource
from pmsing.models.vd_rann import VDRANN, VowelMel
from pmsing.models.viterbi import ViterbiDecoder

__all__ = [
    "CRNN",
    "VDRANN",
    "FrameDecoder",
    "LiteNet",
    "LogMel",
    "PNet",
    "PhonationModel",
    "ViterbiDecoder",
    "VoiceSource",
    "VowelMel",
]
