"""What `Detector` and `Critic` share: a model on a device, called on one recording or on many."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from singlab.device import UnusableGPU, pick_device
from singlab.errors import InputError
from singlab.io.audio import Source, each_source
from singlab.model_folder import Model, task_of
from singlab.precision import without_tf32

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Request = tuple[Source, int | None, int | None]  # a recording, its rate if it is an array, and the channel


class Predictor(ABC, Generic[Result]):
    model_classes: ClassVar[tuple[type[Model], ...]]  # the kinds of model that it runs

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
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """From a model folder, or the run folder that holds one. `device` is auto, cpu, cuda or cuda:N."""
        task = task_of(Path(folder))
        kind = next((kind for kind in cls.model_classes if kind.task == task), cls.model_classes[0])
        return cls(kind.load(Path(folder)), device)

    def __call__(self, audio: Source, sample_rate: int | None = None, *, channel: int | None = None) -> Result:
        """From a path, a file's bytes, an open file, or an array or tensor and its sample rate.

        Channels are mixed unless one is picked, counting from 1. Bad input raises `singlab.InputError`.
        """
        (result,) = self._in_fp32([(audio, sample_rate, channel)])
        if isinstance(result, InputError):
            raise result
        return result

    def many(
        self, paths: Iterable[Source], channel: int | None = None, *, sample_rate: int | None = None
    ) -> Iterator[Result | InputError]:
        """A result per recording, in order, and faster than one by one. A bad one gives its error and stops nothing.

        Each is what a call takes, or an (array, rate) pair. `sample_rate` is that of the arrays which come without.
        """
        return self._in_fp32((source, rate, channel) for source, rate in each_source(paths, sample_rate))

    def _in_fp32(self, requests: Iterable[Request]) -> Iterator[Result | InputError]:
        with without_tf32(self.device):
            yield from self._results(requests)

    @abstractmethod
    def _results(self, requests: Iterable[Request]) -> Iterator[Result | InputError]: ...
