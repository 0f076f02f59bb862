"""The front end that few-shot model folders of singlab 0.4 and earlier name. No recipe makes one."""

import numpy as np

from singlab.analysis.autocorrelation import RATE
from singlab.analysis.vibrato import CYCLE_FRAMES
from singlab.io.audio import Audio
from singlab.registry import register
from tgcritic.models.fewshot import WindowMeasures


def tuning_measures(notes: np.ndarray) -> np.ndarray:
    """From a pitch contour: how closely held pitches keep to one semitone grid, over all voiced frames and over the
    held ones; how peaked their histogram is; the share that is held; and how much the held pitch wanders.
    """
    from scipy import ndimage  # slow to import, and no other model needs it

    voiced = ~np.isnan(notes)
    if voiced.sum() < 2 * CYCLE_FRAMES:
        return np.array([0, 0, 0, 0, 1], np.float32)
    line = ndimage.uniform_filter1d(ndimage.median_filter(notes[voiced], 5), CYCLE_FRAMES)
    slope = np.abs(np.gradient(line)) * 100  # semitones a second
    held = np.exp(-((slope / 2) ** 2)) + 1e-6
    on_grid = np.exp(2j * np.pi * line)
    histogram = np.bincount((line % 12 * 10).astype(int) % 120, held, 120) / held.sum()
    peaked = (ndimage.gaussian_filter1d(histogram, 1, mode="wrap") ** 2).sum() ** 0.5
    grid = abs(on_grid.mean()), abs(np.average(on_grid, weights=held))
    return np.array([*grid, peaked, held.mean(), np.minimum(slope, 4).mean() / 4], np.float32)


@register("speech_and_tuning")
class TuningMeasures(WindowMeasures):
    """Five measures of tuning, and the encoder's statistics over all frames."""

    measures = 5

    def measure(self, window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        notes = self.tracker.contour(Audio(window, RATE))
        return tuning_measures(notes), np.ones(len(notes), bool)
