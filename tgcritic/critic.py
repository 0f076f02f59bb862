"""A trained quality model, applied to recordings of any length."""

import itertools
from collections.abc import Iterable, Iterator

from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.parallel import torch_results
from singlab.predictor import Predictor, Request
from tgcritic.assessment import Assessment
from tgcritic.models import FewShotModel, QualityModel

FILES_AT_ONCE = 4
POOL = 64  # recordings taken from the caller at a time, so that a generator of arrays need not fit in memory


class Critic(Predictor[Assessment]):
    """Rates recordings of one unaccompanied voice. It raises `TooLittleSinging` rather than guess.

    >>> assessment = Critic.load("RUN/model")("song.m4a")
    """

    model_classes = (QualityModel, FewShotModel)
    model: QualityModel | FewShotModel

    def _results(self, requests: Iterable[Request]) -> Iterator[Assessment | InputError]:
        remaining = iter(requests)
        while pool := list(itertools.islice(remaining, POOL)):
            yield from torch_results(self._assess, pool, FILES_AT_ONCE)

    def _assess(self, request: Request) -> Assessment | InputError:
        try:
            audio = Audio(*request)
            self.model.check_rate(audio.name, audio.sample_rate)
            try:
                return self.model.hear(audio.held())  # it is read several times
            finally:
                audio.log_faults()
        except InputError as error:
            return error.with_traceback(None)  # which would keep the file's features alive
