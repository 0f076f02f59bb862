"""What `Detector` and `Critic` share: a model on a device, called on one recording or on many."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from singlab.device import UnusableGPU, pick_device
from singlab.errors import InputError
from singlab.io.audio import Audio, Source, each_source
from singlab.model_folder import Model, locate, task_of
from singlab.parallel import torch_results
from singlab.precision import without_tf32

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
FILES_AT_ONCE = 4
POOL = 64  # files taken from the caller at a time


class Request(NamedTuple):
    source: Source
    sample_rate: int | None  # of an array
    channel: int | None
    force: bool  # skips the check that it is solo singing


def pools(requests: Iterable[Request], most: int) -> Iterator[list[Request]]:
    """Paths gather. An array or an open file ends its pool, to be read before the caller gets to change it."""
    waiting: list[Request] = []
    for request in requests:
        waiting.append(request)
        if len(waiting) == most or not isinstance(request.source, str | os.PathLike):
            yield waiting
            waiting = []
    yield waiting


class Predictor(ABC, Generic[Result]):
    model_classes: ClassVar[tuple[type[Model], ...]]  # the kinds of model that it runs
    bundled: ClassVar[Path | None] = None  # the model folder that serves if none is named

    def __init__(self, model: Any, device: str = "auto") -> None:
        try:
            self.device = pick_device(device)
        except UnusableGPU as error:
            if device != "auto":
                raise
            logger.warning("Running on the CPU, which gives the same results (%s)", error)
            self.device = pick_device("cpu")
        self.model = model.to(self.device).eval()

    @classmethod
    def load(cls, folder: str | Path | None = None, device: str = "auto") -> Self:
        """Loads a model, and runs no code from it.

        Parameters
        ----------
        folder
            A model folder, the run folder that holds one, or hf://user/repo. By default it is the bundled model.
        device
            auto, cpu, cuda or cuda:N.

        Examples
        --------
        >>> detector = pmsing.Detector.load(pmsing.BUNDLED, device="cpu")
        """
        if (folder := cls.bundled if folder is None else folder) is None:
            raise InputError(f"no model for a {cls.__name__} is bundled; name a model folder")
        task = task_of(folder := locate(Path(folder)))
        kind = next((kind for kind in cls.model_classes if kind.task == task), cls.model_classes[0])
        return cls(kind.load(folder), device)

    def __call__(
        self, audio: Source, sample_rate: int | None = None, *, channel: int | None = None, force: bool = False
    ) -> Result:
        """The result for one recording. Bad input raises `singlab.InputError`.

        Parameters
        ----------
        audio
            A path, a file's bytes, an open binary file, or an array or tensor of samples.
        sample_rate
            Of an array, in Hz.
        channel
            The one to use, counting from 1. By default they are mixed.
        force
            Goes on with what is not solo singing, which otherwise raises `singlab.NotSoloSinging`.

        Examples
        --------
        >>> segments = pmsing.Detector.load()("song.m4a", channel=1)
        """
        (result,) = self._in_fp32([Request(audio, sample_rate, channel, force)])
        if isinstance(result, InputError):
            raise result
        return result

    def many(
        self,
        paths: Iterable[Source],
        channel: int | None = None,
        *,
        sample_rate: int | None = None,
        force: bool = False,
    ) -> Iterator[Result | InputError]:
        """A result per recording, in order, and faster than one by one. A bad one gives its error and stops nothing.

        Parameters
        ----------
        paths
            Each is what a call takes, or an (array, rate) pair.
        channel, force
            As in a call.
        sample_rate
            Of the arrays that come without one.

        Examples
        --------
        >>> good, bad = pmsing.Detector.load().many(["song.m4a", "absent.wav"])
        >>> print(bad)
        absent.wav: no such file
        """
        return self._in_fp32(Request(source, rate, channel, force) for source, rate in each_source(paths, sample_rate))

    def _in_fp32(self, requests: Iterable[Request]) -> Iterator[Result | InputError]:
        with without_tf32(self.device):
            yield from self._results(requests)

    def _open(self, request: Request) -> Audio:
        audio = Audio(request.source, request.sample_rate, request.channel)
        self.model.check_rate(audio.name, audio.sample_rate)
        return audio

    def _one_by_one(
        self, job: Callable[[Audio, bool], Result], requests: Iterable[Request]
    ) -> Iterator[Result | InputError]:
        """Gives `job` each recording and whether it is forced, on a few threads."""

        def attempt(request: Request) -> Result | InputError:
            try:
                audio = self._open(request)
                try:
                    return job(audio, request.force)
                finally:
                    audio.log_faults()
            except InputError as error:
                return error.with_traceback(None)  # which would keep the file's features alive

        for pool in pools(requests, POOL):
            yield from torch_results(attempt, pool, FILES_AT_ONCE)

    @abstractmethod
    def _results(self, requests: Iterable[Request]) -> Iterator[Result | InputError]: ...
