"""Which frames hold singing, and how loud it is."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

from singlab.analysis.autocorrelation import RATE, Autocorrelation, frequencies
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.segments import Segment, bridged, covered

HOP = 512  # TG-Critic's CQT's too, so that frames agree
FRAME_SECONDS = HOP / RATE
WINDOW = 640
LAGS = slice(RATE // 1100, RATE // 70)  # the periods of a singing voice
BAND = (60, 2500)  # Hz. Hum lies below, and consonants above.
QUIETEST_DB = -70.0
BRIDGED_FRAMES = 8  # a gap this short is a consonant, and part of the singing


class Voicing(NamedTuple):
    singing: np.ndarray  # per frame; frame t is centred on t·hop
    level_db: float  # the RMS of the voiced frames

    def share(self, starts: np.ndarray, seconds: float) -> np.ndarray:
        """The share of singing in windows that begin at `starts`, in seconds."""
        total = np.concatenate([[0], np.cumsum(self.singing)])
        first, last = (
            np.minimum(np.rint(t / FRAME_SECONDS).astype(int), len(total) - 1) for t in (starts, starts + seconds)
        )
        return (total[last] - total[first]) / np.maximum(last - first, 1)


def periodicity_and_level(audio: Audio, left_out: Iterable[Segment] = ()) -> np.ndarray:
    """(frames, 2): the peak of the normalised autocorrelation, which is 0 where `left_out`, and the level in dB."""
    hz = frequencies()
    band = (hz >= BAND[0]) & (hz <= BAND[1])
    whitening = (hz / 500).clamp(max=1) ** 2  # or rumble, a narrow band of noise, would pass for a low note
    correlate = Autocorrelation(WINDOW, band * whitening, LAGS.stop, of_magnitudes=False)
    parts = []
    for chunk in overlapping(audio.blocks(RATE), 1024 * HOP, HOP):
        frames = F.pad(torch.from_numpy(chunk.data), (WINDOW // 2, WINDOW // 2)).unfold(0, WINDOW, HOP)
        frames = frames[chunk.start // HOP : -(-chunk.end // HOP)]
        power = correlate.power(frames)
        correlation = correlate(power)
        # Any low sound correlates at short lags, so a period counts only once the correlation has been negative.
        peak = (correlation * (correlation < 0).cummax(dim=1).values)[:, LAGS].amax(dim=1)
        level = 10 * ((power * band).sum(dim=1) / correlate.full_scale).clamp(min=1e-12).log10()
        parts.append(torch.stack([peak, level], dim=1).numpy())
    measures = np.concatenate(parts)
    measures[covered(left_out, len(measures), FRAME_SECONDS), 0] = 0
    return measures


def detect_singing(measures: np.ndarray, min_periodicity: float, range_db: float) -> Voicing:
    """Singing is periodic, and within `range_db` of the recording's loud periodic frames."""
    periodicity, level = measures.T
    voiced = (periodicity > min_periodicity) & (level > QUIETEST_DB)
    voiced[1:-1] &= voiced[:-2] | voiced[2:]  # noise is periodic in a lone frame now and then
    if not voiced.any():
        return Voicing(voiced, QUIETEST_DB)
    voiced &= level > np.percentile(level[voiced], 90) - range_db
    singing = bridged(voiced, BRIDGED_FRAMES)
    return Voicing(singing, float(10 * np.log10(np.mean(10 ** (level[voiced] / 10)))))
