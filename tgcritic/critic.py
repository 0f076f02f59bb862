"""A trained quality model, applied to recordings of any length."""

from collections.abc import Iterable, Iterator

from singlab.analysis.solo import check_solo
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.predictor import Predictor, Request
from tgcritic.assessment import Assessment
from tgcritic.models import FewShotModel, QualityModel


class Critic(Predictor[Assessment]):
    """Rates recordings of one unaccompanied voice. It raises `TooLittleSinging` or `NotSoloSinging` rather than guess.

    >>> assessment = Critic.load("RUN/model")("song.m4a")
    """

    model_classes = (QualityModel, FewShotModel)
    model: QualityModel | FewShotModel

    def _results(self, requests: Iterable[Request]) -> Iterator[Assessment | InputError]:
        return self._one_by_one(self._assess, requests)

    def _assess(self, audio: Audio, force: bool) -> Assessment:
        audio = audio.held()  # it is read several times
        return self.model.hear(audio, [] if force else check_solo(audio))
