"""Audio in, from a file or an array, as mono float32 at a chosen rate; and WAV out."""

import io
import itertools
import logging
import math
import os
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from singlab.errors import InputError, naming, some
from singlab.io.channels import Mixer
from singlab.io.files import atomic, find_files, require_file
from singlab.io.media import BLOCK, MediaFile
from singlab.segments import MAX_SECONDS

logger = logging.getLogger(__name__)

# What a folder is searched for. A file that is named by itself is read whatever its suffix.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".sph"}
    | {".flac", ".wv", ".ape", ".tta", ".mp3", ".mp2", ".ogg", ".oga", ".opus", ".spx", ".m4a", ".m4b", ".m4r"}
    | {".aac", ".ac3", ".amr", ".wma", ".mka", ".weba", ".3ga"}
    | {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".3gp", ".3g2", ".wmv", ".flv", ".mpg", ".mpeg", ".mts", ".ogv"}
)
# What lies beside recordings, and is surely none.
COMPANIONS = frozenset(
    {".csv", ".tsv", ".txt", ".lab", ".textgrid", ".json", ".xlsx", ".md", ".pdf", ".html", ".png", ".jpg", ".yaml"}
)
MAX_CHANNELS = 64
HELD_BLOCKS = 256  # 64 MB, or 6 minutes at 48 kHz
# Full scale is 1. Float files may pass it, but not by 60 dB: those hold unscaled integers or garbage.
MAX_AMPLITUDE = 1000.0

Source = Any  # a path, a file's bytes, an open binary file, or an array or tensor of samples


class Audio:
    """A recording, read block by block so that its length costs no memory.

    Parameters
    ----------
    source
        A path, a file's bytes, an open binary file, or an array. That is (samples,), (samples, channels) or, for
        stereo, (2, samples): floats around ±1, or signed integers.
    sample_rate
        Of an array, in Hz.
    channel
        The one to use, counting from 1. By default they are mixed.

    Examples
    --------
    >>> Audio("song.m4a").read(16000).dtype
    dtype('float32')
    """

    def __init__(self, source: Source, sample_rate: int | None = None, channel: int | None = None) -> None:
        self.channel = channel
        self._logged: list[str] = []
        self.seconds_read = 0.0  # by the latest call of `blocks`; at its end, the true duration
        self.source: MediaFile | np.ndarray
        if _is_file(source):
            self.name = _name(source)
            with naming(self.name):
                self.source = MediaFile(_seekable(source, self.name), self.name)
            self.sample_rate = self.source.sample_rate
        else:
            self.name, self.source = "the array", _samples_by_channels(source, channel is not None)
            if not isinstance(sample_rate, int | float | np.number) or not 1000 <= sample_rate <= 768_000:
                raise InputError(f"an array needs its sample rate in Hz, not {sample_rate}")
            self.sample_rate = int(sample_rate)
            if len(self.source) > MAX_SECONDS * self.sample_rate:
                raise InputError(f"the array is longer than the limit of {MAX_SECONDS // 3600} hours")

    @property
    def faults(self) -> list[str]:
        """What was missing from a file or skipped in it, a line each, once it has been read to its end."""
        return [f"{self.name}: {fault}" for fault in self.source.faults] if isinstance(self.source, MediaFile) else []

    def log_faults(self) -> None:
        """Each one once."""
        for fault in self.faults:
            if fault not in self._logged:
                logger.warning(fault)
        self._logged = self.faults

    def blocks(self, sample_rate: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive mono blocks, at the audio's own rate unless another is given."""
        rate, mono = sample_rate or self.sample_rate, self._mono_blocks()
        empty = True
        for block in mono if rate == self.sample_rate else resample(mono, self.sample_rate, rate):
            empty = False
            yield block
        if empty:
            raise InputError(f"{self.name}: holds no samples, or too few")

    def read(self, sample_rate: int | None = None) -> np.ndarray:
        return np.concatenate(list(self.blocks(sample_rate)))

    def held(self, sample_rate: int | None = None, seconds: float = math.inf) -> "Audio":
        """The same audio decoded into memory, to be read again at no cost; or itself, if it is too long.

        It is at `sample_rate`, if that is given. `seconds` lowers the limit.
        """
        most = min(HELD_BLOCKS * BLOCK / self.sample_rate, seconds)
        if isinstance(self.source, MediaFile) and self.source.stated_seconds > most:
            return self
        blocks = []
        for block in self.blocks(sample_rate):
            blocks.append(block)
            if self.seconds_read > most:
                return self
        held = Audio(np.concatenate(blocks), sample_rate or self.sample_rate)
        held.name = self.name
        return held

    def _mono_blocks(self) -> Iterator[np.ndarray]:
        samples, mix = 0, Mixer()
        for block in self.source.blocks() if isinstance(self.source, MediaFile) else _array_blocks(self.source):
            samples, channels = samples + len(block), block.shape[1]
            self.seconds_read = samples / self.sample_rate
            if self.channel is not None:
                if not 1 <= self.channel <= channels:
                    raise InputError(f"{self.name}: has no channel {self.channel}; they run from 1 to {channels}")
                block = block[:, [self.channel - 1]]
            peak = np.abs(block).max()
            if not np.isfinite(peak):
                raise InputError(f"{self.name}: holds NaN or infinite samples")
            if peak > MAX_AMPLITUDE:
                raise InputError(f"{self.name}: samples reach {peak:.3g}, where full scale is 1")
            yield np.ascontiguousarray(block[:, 0]) if block.shape[1] == 1 else mix(block)


def find_audio(folder: Path) -> list[Path]:
    """The audio and video files below `folder`. Any other file that might be a recording is named in the log."""
    files = find_files(folder)
    if skipped := [path for path in files if path.suffix.lower() not in AUDIO_SUFFIXES | COMPANIONS]:
        logger.warning("Skipped, as their suffixes are not those of audio: %s", some(skipped))
    return [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]


def each_source(sources: Any, sample_rate: int | None) -> Iterator[tuple[Source, int | None]]:
    """Each recording of `sources` with its rate. One recording is itself, and the rows of a batch are one each."""
    if _is_file(sources) or _is_pair(sources):
        sources = [sources]
    elif (shape := getattr(sources, "shape", None)) is not None and _is_numeric(sources):
        is_batch = len(shape) > 2 or (len(shape) == 2 and shape[0] < shape[1])
        sources = sources if is_batch else [sources]
    for source in sources:
        yield tuple(source) if _is_pair(source) else (source, sample_rate)  # type: ignore[misc]


def _is_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read")


def _is_pair(source: Source) -> bool:
    """True for (array, rate), as soundfile, librosa and torchaudio return them."""
    return isinstance(source, tuple) and len(source) == 2 and isinstance(source[1], int | float | np.number)


def _is_numeric(array: Any) -> bool:
    """False for an array or a data frame's column that holds paths."""
    return getattr(array.dtype, "kind", "f") not in "OUST"


def _name(file: Source) -> str:
    if isinstance(file, str | os.PathLike):
        return os.fsdecode(file)
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else "the open file" if hasattr(file, "read") else "the bytes"


def _seekable(file: Source, name: str) -> Any:
    if isinstance(file, str | os.PathLike):
        return require_file(Path(name))
    if not hasattr(file, "read"):
        return io.BytesIO(file)
    if getattr(file, "closed", False) or not isinstance(file.read(0), bytes):
        raise InputError(f"{name}: must be open, and in binary mode ('rb')")
    return file if getattr(file, "seekable", bool)() else io.BytesIO(file.read())


def _samples_by_channels(source: Source, channel_named: bool) -> np.ndarray:
    advice = "pass a batch of recordings to `many`"
    if hasattr(source, "detach"):  # a torch tensor, which may be on a GPU, in bf16 or part of a graph
        source = source.detach().cpu()
        source = source.float() if source.is_floating_point() else source
    elif isinstance(source, list | tuple) and len(source) and (_is_file(source[0]) or np.ndim(source[0])):
        raise InputError(
            f"expected one recording, not a {type(source).__name__}: pass (array, rate) apart, or {advice}"
        )
    array = np.asarray(source)
    described = f"the array ({array.dtype}, shape {array.shape})"
    while array.ndim > 1 and len(array) == 1:
        array = array[0]
    if array.ndim == 1:
        array = array[:, None]
    elif array.ndim == 2 and array.shape[0] < array.shape[1]:
        if len(array) > 2 and not channel_named:
            raise InputError(f"{described} could be a batch or channels: {advice}, or channels as (samples, channels)")
        array = array.T
    if array.ndim != 2 or array.shape[1] > MAX_CHANNELS or array.dtype.kind not in "fi":
        raise InputError(f"{described} is not samples by channels" + f"; {advice}" * (array.ndim > 2))
    if array.dtype == np.int64:
        raise InputError("the array is int64, which has no known full scale: pass floats around ±1")
    return array


def _array_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    scale = np.float32(1 if array.dtype.kind == "f" else -1 / np.iinfo(array.dtype).min)
    for start in range(0, len(array) if array.size else 0, BLOCK):
        yield array[start : start + BLOCK].astype(np.float32) * scale


def resample(blocks: Iterable[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    resampler = av.AudioResampler(format="flt", layout="mono", rate=new_rate, threads=1)
    for block in itertools.chain(blocks, [None]):
        frame = None
        if block is not None:
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.sample_rate = old_rate
        for resampled in resampler.resample(frame):
            yield resampled.to_ndarray()[0]


def write_wav(path: Path, samples: np.ndarray, sample_rate: int) -> None:
    """Mono, 16 bits."""
    with atomic(path) as partial, partial.open("wb") as raw, wave.open(raw, "wb") as file:
        file.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
        file.writeframes(np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes())
