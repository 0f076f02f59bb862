"""A phonation model on a real song whose notes are known: singing against rest, and what a change of gain changes.

python benchmarks/real_song.py RUN/model vocadito_1.wav vocadito_1_notesA1.csv
"""

import sys

import numpy as np

from pmsing import Detector
from pmsing.labels import CLASSES
from singlab.io.audio import Audio
from singlab.segments import to_frames

MARGIN = 0.1  # seconds around a note's edge that do not count


def measure(model, audio, notes):
    """`notes` has rows of onset, pitch and duration. The quieter copy is rounded to 16 bits, as a file would be."""
    detector, source = Detector.load(model), Audio(audio)
    samples, (onsets, _, durations) = source.read(), np.loadtxt(notes, delimiter=",").T
    versions = samples, samples * 10, np.rint(samples * 3276.8).astype(np.int16)
    count = int(source.seconds_read * 100)
    own, louder, quieter = (to_frames(detector(x, source.sample_rate), CLASSES, count, 0.01) for x in versions)
    time, offsets = (np.arange(count)[:, None] + 0.5) / 100, onsets + durations
    sung = ((time >= onsets) & (time < offsets)).any(axis=1)
    clear = np.abs(time - np.concatenate([onsets, offsets])).min(axis=1) > MARGIN
    shares = ((own > 0) == sung)[clear], louder == own, quieter == own
    return {name: x.mean() for name, x in zip(("singing or rest", "+20 dB", "-20 dB"), shares, strict=True)}


if __name__ == "__main__":
    for name, share in measure(*sys.argv[1:]).items():
        print(f"{name}: {share:.1%}")
