"""The recipe of the bundled detector. Synthetic voices teach it where singing is, and real clips the modes."""

import copy
import logging
from collections import Counter
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat

from pmsing.bundled.copies import measure_copies
from pmsing.bundled.fitting import Clips, Fit, fit
from pmsing.clip_scores import Verdict, clip_scores, order_scores, verdict
from pmsing.data.clips import identify
from pmsing.data.corpus import Utterance
from pmsing.detector import Detector
from pmsing.labels import MODES
from pmsing.models import MeasuredNet, PhonationModel, VoiceMeasures
from pmsing.strangers import VoicesKeys, VoicesRecipe
from singlab.errors import InputError
from singlab.parallel import parallel_map
from singlab.training.brain import BaseBrain
from singlab.training.run import Run
from singlab.training.settings import Settings

logger = logging.getLogger(__name__)


class BundledKeys(VoicesKeys):
    penalties: Annotated[list[PositiveFloat], Field(min_length=1, max_length=20)]
    vibrato_weight: float = Field(ge=0, lt=1)
    room_snr_db: tuple[float, float]


class BundledRecipe(VoicesRecipe):
    Keys = BundledKeys
    objects = (*VoicesRecipe.objects, "clip_augmentation")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        if not isinstance(self.model.frontend, VoiceMeasures) or not isinstance(self.model.network, MeasuredNet):
            raise InputError("this recipe needs the front end VoiceMeasures and the network MeasuredNet")
        sung = {(clip.singer, clip.segments[0].label) for clip in self.clips if not _is_vibrato(clip)}
        if self.clips and sum(count == len(MODES) for count in Counter(singer for singer, _ in sung).values()) < 3:
            raise InputError(f"{self.keys.data_folder}: needs 3 or more singers with clips in every mode")

    def train(self, run: Run) -> BaseBrain | None:
        brain = super().train(run)
        if not self.clips:
            return brain
        clips = self._measured()
        verdicts: list[Verdict] = []
        vibratos: list[Verdict] = []
        for singer in sorted(set(clips.singers)):
            logger.info("Testing on %s, with the modes learnt from the other singers", singer)
            model = _with_modes(copy.deepcopy(self.model), fit(clips.without(singer), self.keys.penalties))
            detector = Detector(model, str(model.frontend.mean.device))
            for clip in (clip for clip in self.clips if clip.singer == singer):
                found = verdict(clip, detector(clip.recording.path, force=True))
                (vibratos if _is_vibrato(clip) else verdicts).append(found)
        _with_modes(self.model, final := fit(clips, self.keys.penalties))
        # A singer with one mode alone teaches the model, but would skew its score towards that mode.
        complete = set.intersection(*({v.singer for v in verdicts if v.true == mode} for mode in MODES))
        tested, others = ([v for v in verdicts if (v.singer in complete) == whole] for whole in (True, False))
        scores = clip_scores(tested) | order_scores(tested)
        scores["other_singers"] = {"clips": len(others), "right": sum(v.true == v.found for v in others)}
        scores["vibrato"] = {mode: sum(v.found == mode for v in vibratos) for mode in MODES}
        self.facts |= {"clips": scores, "penalty": final.penalty, "temperature": final.temperature}
        return brain

    def _measured(self) -> Clips:
        settings = self.model.frontend, self.hparams["clip_augmentation"], self.keys.room_snr_db
        copies = parallel_map(lambda clip: measure_copies(clip, *settings), self.clips, "measuring")
        original, quiet, noisy = map(np.array, zip(*copies, strict=True))
        modes = np.array([MODES.index(clip.segments[0].label) for clip in self.clips])
        weights = np.array([self.keys.vibrato_weight if _is_vibrato(clip) else 1 for clip in self.clips])
        return Clips(original, quiet, noisy, modes, np.array([clip.singer for clip in self.clips]), weights)


def _is_vibrato(clip: Utterance) -> bool:
    """VocalSet's vibrato is full classical singing. It is no mode, so it counts for less and is scored apart."""
    name = identify(clip.recording.path)
    return name is not None and name.word == "vibrato"


def _with_modes(model: PhonationModel, fitted: Fit) -> PhonationModel:
    model.network.modes.weight.detach().copy_(torch.from_numpy(fitted.weights))
    return model
