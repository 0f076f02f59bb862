"""A trained quality model, applied to recordings of any length."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import ValidationError

from singlab.analysis.contours import contours_of
from singlab.analysis.solo import check_solo
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.model_folder import CONFIG
from singlab.predictor import Predictor, Request
from tgcritic.aspects import Norms, measure_song, reasons_for
from tgcritic.assessment import Assessment
from tgcritic.models import FewShotModel, QualityModel


class Critic(Predictor[Assessment]):
    """Rates recordings of one unaccompanied voice. It raises `TooLittleSinging` or `NotSoloSinging` rather than guess.

    Parameters
    ----------
    model
        A quality model. `Critic.load` takes a model folder in its place.
    device
        auto, cpu, cuda or cuda:N.

    Attributes
    ----------
    explains
        Set it to False to leave out the reasons, and the time that they take.

    Examples
    --------
    >>> critic = tgcritic.Critic.load("RUN/model")
    >>> score = critic("song.m4a").score
    >>> labels = [result.label for result in critic.many(["a.wav", "b.wav"])]
    """

    model_classes = (QualityModel, FewShotModel)
    model: QualityModel | FewShotModel

    def __init__(self, model: QualityModel | FewShotModel, device: str = "auto") -> None:
        super().__init__(model, device)
        self.explains, stored = True, model.provenance.get("norms")
        try:
            self.norms = None if stored is None else Norms.model_validate(stored)
        except ValidationError:
            raise InputError(f"the model's {CONFIG}: its norms are damaged") from None

    def _results(self, requests: Iterable[Request]) -> Iterator[Assessment | InputError]:
        return self._one_by_one(self._assess, requests)

    def _assess(self, audio: Audio, force: bool) -> Assessment:
        audio = audio.held()  # it is read several times
        left_out = [] if force else check_solo(audio)
        assessment = self.model.hear(audio, left_out)
        if not self.explains:
            return assessment
        return replace(assessment, reasons=reasons_for(measure_song(contours_of(audio, left_out)), self.norms))
