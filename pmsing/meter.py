"""Measuring recordings: a detector's modes, with the pitch, the notes and the classic measures of the voice."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pmsing.detector import Detector
from pmsing.measurement import Measurement
from pmsing.models import PhonationModel
from singlab.analysis.autocorrelation import RATE
from singlab.analysis.contours import contours_of
from singlab.errors import InputError
from singlab.io.audio import Audio, Source, each_source
from singlab.io.outputs import folder_name, gather_audio
from singlab.predictor import Predictor, Request

if TYPE_CHECKING:
    import pandas


class Meter(Predictor[Measurement]):
    """Takes what a `Detector` takes, and returns a `Measurement`.

    Parameters
    ----------
    model
        A phonation model. `Meter.load` takes a model folder in its place.
    device
        auto, cpu, cuda or cuda:N.

    Examples
    --------
    >>> notes = pmsing.Meter.load()("song.m4a").to_dataframe("note")
    """

    model_classes, bundled = Detector.model_classes, Detector.bundled

    def __init__(self, model: PhonationModel, device: str = "auto") -> None:
        super().__init__(model, device)
        self.detector = Detector(model, str(self.device))

    def _results(self, requests: Iterable[Request]) -> Iterator[Measurement | InputError]:
        return self._one_by_one(self._measure, requests)

    def _measure(self, audio: Audio, force: bool) -> Measurement:
        held = audio.held(max(self.model.frontend.sample_rate, RATE))
        (detection,) = self.detector.detections([self.detector.begin(audio, held, force)])
        if isinstance(detection, InputError):
            raise detection
        return Measurement(detection, contours_of(held, detection.left_out))


def measure(
    audio: Source | Iterable[Source],
    sample_rate: int | None = None,
    *,
    per: str = "note",
    model: str | Path | None = None,
    channel: int | None = None,
    force: bool = False,
    device: str = "auto",
) -> "pandas.DataFrame":
    """The table that `pmsing measure` prints.

    Parameters
    ----------
    audio
        A file, a folder, or a list of them; or one recording of any kind that a `Detector` takes, which gives no
        `file` column. The first bad file raises its `InputError`; `Meter.many` goes on past one.
    sample_rate, channel, force
        As in a call of a `Detector`.
    per
        What a row stands for: frame, note or file.
    model, device
        As in `Detector.load`.

    Examples
    --------
    >>> by_student = pmsing.measure("students/", per="file").groupby("folder")["pressedness"].mean()
    """
    import pandas

    meter, sources = Meter.load(model, device), list(each_source(audio, sample_rate))
    paths = [Path(source) for source, _ in sources if isinstance(source, str | os.PathLike)]
    if len(sources) == 1 and not paths:
        return meter(*sources[0], channel=channel, force=force).to_dataframe(per)
    if not paths or len(paths) < len(sources):
        raise InputError("expected paths, or one recording; for several arrays or open files, use Meter.many")
    files, tables = gather_audio(paths), []
    for path, result in zip(files, meter.many(files, channel, force=force), strict=True):
        if isinstance(result, InputError):
            raise result
        tables.append(pandas.DataFrame(result.columns(per, str(path), folder_name(path))))
    return pandas.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
