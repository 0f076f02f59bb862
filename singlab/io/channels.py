"""Several channels as one, without losing the voice on the way."""

import numpy as np

IDLE_DB = 20  # a channel this far below the loudest holds no voice, and would only dilute it
OPPOSED = -0.7  # the correlation below which a channel counts as wired the other way round
FADE = 512  # samples over which the mix changes


class Mixer:
    """The mean of the channels that are in use, each in the polarity of the first. It goes by all that it has heard."""

    def __init__(self) -> None:
        self.products = np.zeros((0, 0))  # of each pair of channels, summed over time
        self.weights = np.zeros(0, np.float32)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """(samples, channels) → (samples,)."""
        if len(self.products) != block.shape[1]:
            self.products, self.weights = np.zeros((block.shape[1],) * 2), np.zeros(0, np.float32)
        rows = np.ascontiguousarray(block.T)
        centred = rows - rows.mean(axis=1, keepdims=True)
        self.products += np.einsum("as,bs->ab", centred, centred)
        before, self.weights = self.weights, self._weights()
        mono = np.einsum("c,cs->s", self.weights, rows)
        if len(before) and not np.array_equal(before, self.weights):
            start = rows[:, :FADE]
            mono[:FADE] += ((before - self.weights) @ start) * np.linspace(1, 0, start.shape[1])
        return mono

    def _weights(self) -> np.ndarray:
        power = self.products.diagonal()
        used = power >= power.max() * 10 ** (-IDLE_DB / 10)
        first = used.argmax()
        opposed = self.products[first] < OPPOSED * np.sqrt(power * power[first])
        return (np.where(opposed, -1, 1) * used / used.sum()).astype(np.float32)
