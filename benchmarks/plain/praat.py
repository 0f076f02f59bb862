"""Pitch, HNR and CPP every 10 ms by Praat, through parselmouth. To time: python -m plain.praat AUDIO..."""

import sys

import numpy as np
import parselmouth
from parselmouth.praat import call

STEP = 0.01


def measures(sound):
    """The pitch frames' times and Hz, which is 0 where unvoiced; the mean HNR; and the smoothed CPP."""
    pitch = sound.to_pitch_ac(STEP, pitch_floor=70, pitch_ceiling=1400)
    hnr = sound.to_harmonicity_cc(STEP).values[0]
    cepstrogram = call(sound, "To PowerCepstrogram", 60, STEP, 5000, 50)
    cpp = call(
        cepstrogram, "Get CPPS", False, 0.02, 0.0005, 60, 1000, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"
    )
    return pitch.xs(), pitch.selected_array["frequency"], np.mean(hnr[hnr > -100]), cpp


if __name__ == "__main__":
    for path in sys.argv[1:]:
        print(path, *measures(parselmouth.Sound(path))[2:])
