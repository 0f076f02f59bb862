"""The constant-Q transform of Brown and Puckette (1992)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GROUP = 12  # bins that share a matrix


class CQT(nn.Module):
    """Equals nnAudio's `CQT1992v2`, which pads every kernel to the longest and takes four times the work."""

    def __init__(self, rate: int, hop: int, f_min: float, bins: int, bins_per_octave: int) -> None:
        super().__init__()
        quality, self.hop = 1 / (2 ** (1 / bins_per_octave) - 1), hop
        frequencies = [f_min * 2 ** (k / bins_per_octave) for k in range(bins)]
        lengths = [math.ceil(quality * rate / hz) for hz in frequencies]
        self.reach = -(-lengths[0] // 2)  # samples on either side of a frame
        for first in range(0, bins, GROUP):
            reach, kernels = -(-lengths[first] // 2), []
            for hz, length in list(zip(frequencies, lengths, strict=True))[first : first + GROUP]:
                time, window = torch.arange(-length // 2, length // 2).double(), torch.hann_window(length).double()
                kernel = torch.polar(window / window.sum() * length**0.5, 2 * math.pi * hz / rate * time)
                kernels.append(F.pad(torch.view_as_real(kernel).T, (reach + -length // 2, reach - length // 2)))
            self.register_buffer(f"from_{first}", torch.cat(kernels).T.float(), persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) → magnitudes (frames, bins), where frame t is centred on t·hop."""
        parts = [F.pad(waveform, [len(k) // 2] * 2).unfold(0, len(k), self.hop) @ k for k in self.buffers()]
        real, imaginary = torch.cat(parts, dim=1).unflatten(1, (-1, 2)).unbind(dim=2)
        return torch.hypot(real, imaginary)
