"""The parts of a phonation model. Importing this package registers their names."""

from pmsing.decoders import FrameDecoder, ViterbiDecoder
from pmsing.models.crnn import CRNN
from pmsing.models.frontend import Frontend
from pmsing.models.lite import LiteNet
from pmsing.models.measured import MeasuredNet, VoiceMeasures
from pmsing.models.mel import LogMel
from pmsing.models.model import PhonationModel
from pmsing.models.pnet import PNet
from pmsing.models.source import VoiceSource
from pmsing.models.speech import SpeechEncoder
from pmsing.models.vd_rann import VDRANN, VowelMel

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
