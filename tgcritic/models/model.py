"""A whole quality model: a song's features → each window's probabilities → the assessment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from singlab.analysis.voicing import FRAME_SECONDS, Voicing, periodicity_and_level
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.limits import Count, Size
from singlab.model_card import CardFacts
from singlab.model_folder import Model
from singlab.parallel import torch_results
from singlab.registry import register
from singlab.segments import Segment
from tgcritic.assessment import CLASSES, WEIGHTS, Assessment, CurvePoint, TooLittleSinging, label_of
from tgcritic.models.cross import STEP, CrossMel, Share

WINDOWS_AT_ONCE = 8
SHORTEST_SECONDS = 3.0
CRITIC_CARD = CardFacts(
    "It rates singing as Awesome, Mediocre or Inferior, with a score from 0 to 1. It needs no reference melody.",
    "tgcritic score song.wav --model MODEL",
    (
        "It repeats the taste of whoever rated its training set, for that style of singing.",
        "It knows no melody, so it cannot tell whether the notes are the song's.",
    ),
)


@register("windows")
class WindowDecoder:
    """A song's probabilities are the mean over its windows that hold singing. Their scores are its curve."""

    def __init__(self, frames: Size = 256, hop: Count = 128, min_singing: Share = 0.5) -> None:
        if frames % 4:
            raise InputError(f"a window's frames must be a multiple of 4, not {frames}")
        self.frames, self.hop, self.min_singing = frames, hop, min_singing

    def starts(self, voicing: Voicing, frames: int | None = None, hop: int | None = None) -> np.ndarray:
        """Windows spread evenly from end to end. If none holds enough singing, the one with the most serves."""
        frames, hop = frames or self.frames, hop or self.hop
        spare = max(len(voicing.singing) - frames, 0)
        starts = np.linspace(0, spare, -(-spare // hop) + 1).round().astype(int)
        share = voicing.share(starts * FRAME_SECONDS, frames * FRAME_SECONDS)
        return starts[share >= self.min_singing] if share.max() >= self.min_singing else starts[[share.argmax()]]

    def __call__(self, probabilities: np.ndarray, starts: np.ndarray, duration: float) -> Assessment:
        mean = probabilities.mean(axis=0, dtype=float)
        curve = [
            CurvePoint(round(t, 3), round(min(t + self.frames * FRAME_SECONDS, duration), 3), round(score, 4))
            for t, score in zip((starts * FRAME_SECONDS).tolist(), (probabilities @ WEIGHTS).tolist(), strict=True)
        ]
        shares = dict(zip(CLASSES, mean.round(6).tolist(), strict=True))
        overall = round(float(mean @ WEIGHTS), 6)
        return Assessment(label_of(overall), shares, overall, curve)


@dataclass(frozen=True)
class Features:
    cqt: np.ndarray  # (frames, bins); may be a file mapped into memory
    voicing: Voicing
    song_vector: np.ndarray
    duration: float


def require_singing(name: object, voicing: Voicing, mel: CrossMel, vector: np.ndarray | None = None) -> None:
    """The same rule for every model: some 3 s must be mostly singing. An empty song `vector` found none."""
    seconds = len(voicing.singing) * FRAME_SECONDS
    if not voicing.singing.any():
        raise TooLittleSinging(f"{name}: silence, or no singing; it gets no score")
    starts = np.arange(int(seconds - SHORTEST_SECONDS) + 1) * STEP
    if seconds < SHORTEST_SECONDS or not mel.counted(starts, voicing).any() or (vector is not None and not len(vector)):
        raise TooLittleSinging(
            f"{name}: too little singing for a score, which needs {SHORTEST_SECONDS:g} s that are "
            f"{mel.min_singing:.0%} singing"
        )


class QualityModel(Model):
    task = "quality"
    labels, card = CLASSES, CRITIC_CARD

    def __init__(self, frontend: Any, network: Any, decoder: Any) -> None:
        super().__init__(frontend, network, decoder)
        if frontend.encoder is None and getattr(network, "timbre", None) is not None:
            raise InputError("the network has a Timbre Branch, but the front end gives no timbre")

    def hear(self, audio: Audio, left_out: Sequence[Segment] = ()) -> Assessment:
        voicing = self.frontend.mel.voicing(periodicity_and_level(audio, left_out))
        song_vector = self.frontend.song_vector(audio, voicing)
        require_singing(audio.name, voicing, self.frontend.mel, song_vector)
        cqt = np.concatenate(list(self.frontend.cqt_blocks(audio)))
        return self.assess(Features(cqt, voicing, song_vector, audio.seconds_read))

    def windows(self, features: Features, starts: np.ndarray) -> Iterator[Tensor]:
        """The CQT windows in batches of bounded size, on the model's device."""
        for first in range(0, len(starts), WINDOWS_AT_ONCE):
            some = starts[first : first + WINDOWS_AT_ONCE]
            crops = [self.frontend.crop(features.cqt, features.voicing.level_db, s, self.decoder.frames) for s in some]
            yield torch.from_numpy(np.stack(crops)).to(self.frontend.device)

    def forward(self, inputs: Tensor, song_vector: Tensor) -> Tensor:
        """Logits from CQT windows, or from the (batch, size) embeddings that a frozen branch gave for them."""
        classify = self.network.classify if inputs.ndim == 2 else self.network
        return classify(inputs, self.frontend.normalise(song_vector))

    def assess(self, features: Features) -> Assessment:
        starts, device = self.decoder.starts(features.voicing), self.frontend.device
        song_vector = torch.tensor(features.song_vector, device=device)

        @torch.no_grad()
        def logits(some: np.ndarray) -> Tensor:
            return torch.cat(
                [self(batch, song_vector.expand(len(batch), -1)) for batch in self.windows(features, some)]
            )

        # On a CPU, two windows stay in a core's cache.
        parts = np.array_split(starts, -(-len(starts) // 2) if device.type == "cpu" else 1)
        probabilities = torch.cat(list(torch_results(logits, parts))).softmax(dim=1)
        return self.decoder(probabilities.cpu().numpy(), starts, features.duration)
