"""A network whose answers are known by hand: low notes are breathy, middle ones neutral and high ones pressed."""

import numpy as np
import torch
from helpers import tone

from pmsing.models import FrameDecoder, PhonationModel, VoiceSource
from singlab.registry import register

HZ = {"breathy": 150, "neutral": 300, "pressed": 600}
STRENGTH, OCTAVES = 56, 57  # among the front end's features


@register("by_pitch")
class ByPitch(torch.nn.Linear):
    def __init__(self) -> None:
        super().__init__(2, 4)
        self.weight.data = torch.tensor([[-100.0, 0], [0, -10], [0, 0], [0, 10]])
        self.bias.data = torch.tensor([70.0, -5, 0, -5])

    def forward(self, x, padding):
        return super().forward(x[..., [STRENGTH, OCTAVES]]).softmax(dim=-1)


def singing(modes, semitones=0):
    """Two seconds of each, with a rest after it. `semitones` is for all of them, or for each."""
    notes = zip(modes, np.broadcast_to(semitones, len(modes)), strict=True)
    return np.concatenate([np.pad(tone(2, hz=HZ[mode] * 2 ** (shift / 12)), (0, 8000)) for mode, shift in notes])


def save_model(folder):
    frontend = VoiceSource()
    frontend.mean[OCTAVES] = np.log2(HZ["neutral"])
    means = [frontend(torch.from_numpy(tone(2, hz=hz))).mean(dim=0).tolist() for hz in HZ.values()]
    PhonationModel(frontend, ByPitch(), FrameDecoder()).save(folder, {"corpus": "tones", "mode_means": means})
    return folder
