import numpy as np
import pytest
from scipy import signal

from singlab.voice.augmentation import Augmentation

NOTHING = {"eq_db": 0, "resonance_db": 0, "direct_db": (100, 100), "snr_db": (100, 100)}
NOISE = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)


def copy_of(samples, **ranges):
    return Augmentation(**NOTHING | ranges)(samples, 16000, 1, np.random.default_rng(1))


def test_a_narrow_band_keeps_the_middle_alone():
    hz, power = signal.welch(copy_of(NOISE, band_share=1), 16000)
    gain_db = np.interp([62, 1200, 7900], hz, 10 * np.log10(power / signal.welch(NOISE, 16000)[1]))
    assert gain_db[1] == pytest.approx(0, abs=0.5) and gain_db[0] < -10 and gain_db[2] < -4


def test_a_codec_changes_the_sound_and_keeps_its_timing_and_level():
    loud = 30 * signal.sosfilt(signal.butter(4, 1000, fs=16000, output="sos"), NOISE).astype(np.float32)
    copy = copy_of(loud, codec_share=1)
    assert len(copy) == len(loud) and 0.01 < (copy - loud).std() / loud.std() < 0.4
    np.testing.assert_allclose(copy_of(loud), loud, atol=1e-3)
