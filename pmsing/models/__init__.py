"""The parts of a phonation model. Importing this package registers their names."""

from pmsing.models.crnn import CRNN
from pmsing.models.decoding import FrameDecoder
from pmsing.models.frontend import Frontend
from pmsing.models.lite import LiteNet
from pmsing.models.measured import MeasuredNet, VoiceMeasures
from pmsing.models.mel import LogMel
from pmsing.models.model import PhonationModel
from pmsing.models.pnet import PNet
from pmsing.models.source import VoiceSource
from pmsing.models.speech import SpeechEncoder
from pmsing.models.vd_rann import VDRANN, VowelMel
from pmsing.models.viterbi import ViterbiDecoder

__all__ = [
    "CRNN",
    "VDRANN",
    "FrameDecoder",
    "Frontend",
    "LiteNet",
    "LogMel",
    "MeasuredNet",
    "PNet",
    "PhonationModel",
    "SpeechEncoder",
    "ViterbiDecoder",
    "VoiceMeasures",
    "VoiceSource",
    "VowelMel",
]
