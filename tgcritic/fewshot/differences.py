"""The differences that changes to a recording's windows make to their vectors. They follow from the file alone."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from singlab.analysis.autocorrelation import RATE
from singlab.io.audio import Audio
from singlab.io.files import file_digest
from singlab.voice.augmentation import Augmentation
from tgcritic.fewshot.degradation import ranking_pair
from tgcritic.models.fewshot import FewShotModel

PAIRED_WINDOWS = 2  # of each recording


def _some_windows(model: FewShotModel, audio: Audio, most: int) -> tuple[np.ndarray, np.random.Generator]:
    voicing, rng = model.voicing(audio), np.random.default_rng(int(file_digest(Path(audio.name)), 16))
    starts = np.sort(rng.permutation(model.decoder.starts(voicing))[:most])
    return np.concatenate(list(model.frontend.windows(audio, voicing, starts, model.decoder.frames))), rng


def by_detuning(model: FewShotModel, audio: Audio) -> Iterator[np.ndarray]:
    """The better side of a pair less the worse."""
    windows, rng = _some_windows(model, audio, PAIRED_WINDOWS)
    for window in windows:
        yield -np.diff(model.frontend(ranking_pair(window, model.frontend.tracker, rng)), axis=0)


def by_recording(model: FewShotModel, augmentation: Augmentation, audio: Audio) -> Iterator[np.ndarray]:
    """An augmented copy less its original."""
    windows, rng = _some_windows(model, audio, augmentation.copies)
    originals = ((window, model.frontend(window[None])) for window in windows)
    for speed, (window, vector) in zip(augmentation.speeds(rng), itertools.cycle(originals)):
        copy = np.resize(augmentation(window, RATE, speed, rng), len(window))
        yield model.frontend(model.levelled(copy)[None]) - vector
