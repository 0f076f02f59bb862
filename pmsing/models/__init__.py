"""The parts of a phonation model. Importing this package registers their names."""

from pmsing.decoding import FrameDecoder
from pmsing.models.frontend import LogMel
from pmsing.models.model import PhonationModel
from pmsing.models.pnet import PNet

__all__ = ["FrameDecoder", "LogMel", "PNet", "PhonationModel"]
