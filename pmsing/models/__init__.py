"""The parts of a phonation model. Importing this package registers their names."""

from pmsing.decoding import FrameDecoder
from pmsing.models.crnn import CRNN
from pmsing.models.frontend import LogMel
from pmsing.models.model import PhonationModel
from pmsing.models.pnet import PNet
from pmsing.models.vd_rann import VDRANN, VowelMel

__all__ = ["CRNN", "VDRANN", "FrameDecoder", "LogMel", "PNet", "PhonationModel", "VowelMel"]
