"""What every phonation front end is, and the training statistics that normalise its features."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Frontend(nn.Module):
    """Turns a waveform into frames of features. It is not trained, and its output is cached.

    A subclass calls this constructor and gives `forward`. `silent` and `picture` are optional.

    Parameters
    ----------
    sample_rate
        The rate of the waveform that `forward` gets.
    hop_samples
        Frame t stands for the samples from t·hop to (t + 1)·hop.
    size
        The features in a frame.
    context
        The frames on either side that a frame may depend on. Long recordings come in chunks that overlap by so many.
    bandwidth
        The highest frequency that it listens to, in Hz; by default half of the rate. Narrower recordings are refused.
    upper_edges
        The highest frequency of each feature, for as many as have one. Those above the training audio's are muted.

    Examples
    --------
    >>> class Level(Frontend):
    ...     def __init__(self):
    ...         super().__init__(sample_rate=16000, hop_samples=160, size=1)
    ...
    ...     def forward(self, waveform):
    ...         return F.pad(waveform, (0, 159)).unfold(0, 160, 160).std(dim=1, keepdim=True)
    >>> Level()(torch.zeros(16001)).shape
    torch.Size([101, 1])
    """

    mean: Tensor
    scale: Tensor
    bandwidth: Tensor
    upper_edges: Tensor

    def __init__(
        self,
        sample_rate: int,
        hop_samples: int,
        size: int,
        context: int = 16,
        bandwidth: float | None = None,
        upper_edges: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.sample_rate, self.hop_samples, self.size, self.context = sample_rate, hop_samples, size, context
        self.hop = hop_samples / sample_rate  # seconds
        edges = torch.zeros(0) if upper_edges is None else upper_edges
        self.register_buffer("upper_edges", F.pad(edges, (0, size - len(edges))), persistent=False)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("bandwidth", torch.tensor(float(bandwidth or sample_rate / 2)))

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) → (⌈samples / hop_samples⌉, size), before normalisation."""
        raise NotImplementedError

    def silent(self, features: Tensor) -> Tensor:
        """(..., size) → true for frames of digital silence, which are rest whatever the network says."""
        return features.new_zeros(features.shape[:-1], dtype=torch.bool)

    def picture(self, features: np.ndarray) -> np.ndarray:
        """(frames, size) → the (frames, bands) to draw as a spectrogram."""
        return features

    def fit(self, training_features: Iterable[Tensor]) -> None:
        """Takes each feature's mean and deviation."""
        frames, sums = 0, torch.zeros(2, len(self.mean), dtype=torch.float64)
        for features in training_features:
            frames += len(features)
            sums += torch.stack([features.double().sum(dim=0), features.double().square().sum(dim=0)])
        mean, square = sums / frames
        self.mean.copy_(mean)
        self.scale.copy_((square - mean**2).clamp(min=1e-4).rsqrt())

    def limit(self, bandwidth: float) -> None:
        """Mutes the bands that the training audio does not cover, in which the model could learn nothing."""
        if bandwidth < self.bandwidth:
            self.bandwidth.fill_(bandwidth)
            self.scale[: self.size][self.upper_edges > bandwidth] = 0

    def normalise(self, features: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, features, self.scale)


def in_blocks(frames: Tensor) -> Sequence[Tensor]:
    """Blocks that stay in the CPU's cache. An exported graph serves any length, and so cannot count them."""
    return [frames] if torch.compiler.is_exporting() else frames.split(256)
