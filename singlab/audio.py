"""Audio in, through PyAV, as mono float32 at a chosen rate; and WAV out."""

import itertools
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from singlab.errors import InputError
from singlab.files import atomic

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm", ".aif", ".aiff"}
)
MAX_SECONDS = 24 * 3600
MAX_CHANNELS = 64
BLOCK = 1 << 16  # samples
HELD_BLOCKS = 256  # 64 MB, or 6 minutes at 48 kHz
# Full scale is 1. Float files may pass it, but not by 60 dB: those hold unscaled integers or garbage.
MAX_AMPLITUDE = 1000.0
# The header says all that is needed: FFmpeg's default probe takes ten times as long as a short WAV. And its WAV
# packets are so small that Python would spend longer on each than FFmpeg does.
OPTIONS = {"probesize": "32", "max_size": "16384"}


class Audio:
    """A file or an array, read block by block so that its length costs no memory.

    An array is (samples,), (samples, channels) or (channels, samples): floats around ±1, or signed integers.
    Channels are averaged unless `channel`, counted from 1, picks one.
    """

    def __init__(
        self, source: str | Path | np.ndarray, sample_rate: int | None = None, channel: int | None = None
    ) -> None:
        self.channel = channel
        self.seconds_read = 0.0  # by the latest call of `blocks`; at its end, the true duration
        self._stated_seconds = 0.0  # in a file's header, which may lack it
        self.source: Path | np.ndarray
        if isinstance(source, str | Path):
            self.name, self.source = str(source), Path(source)
            with self._open() as container:
                self.sample_rate = container.streams.audio[0].rate
                self._stated_seconds = (container.duration or 0) / av.time_base
                if self._stated_seconds > MAX_SECONDS:
                    raise InputError(f"{self.name}: longer than the limit of {MAX_SECONDS // 3600} hours")
        else:
            self.name, self.source = "the array", np.asarray(source)
            if sample_rate is None or not 1000 <= sample_rate <= 768_000:
                raise InputError(f"an array needs its sample rate in Hz, not {sample_rate}")
            self.sample_rate = int(sample_rate)

    def blocks(self, sample_rate: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive mono blocks, at the audio's own rate unless another is given."""
        rate = sample_rate or self.sample_rate
        native = self._file_blocks() if isinstance(self.source, Path) else _array_blocks(self.source)
        self.seconds_read, mono = 0.0, map(self._mono, native)
        empty = True
        for block in mono if rate == self.sample_rate else _resample(mono, self.sample_rate, rate):
            empty = False
            yield block
        if empty:
            raise InputError(f"{self.name}: holds no samples, or too few")

    def read(self, sample_rate: int | None = None) -> np.ndarray:
        return np.concatenate(list(self.blocks(sample_rate)))

    def held(self) -> "Audio":
        """The same audio decoded into memory, to be read again at no cost; or itself, if it is too long."""
        if self._stated_seconds * self.sample_rate > HELD_BLOCKS * BLOCK:
            return self
        blocks = list(itertools.islice(self.blocks(), HELD_BLOCKS + 1))
        if len(blocks) > HELD_BLOCKS:
            return self
        held = Audio(np.concatenate(blocks), self.sample_rate)
        held.name = self.name
        return held

    def _open(self) -> av.container.InputContainer:
        assert isinstance(self.source, Path)
        if not self.source.is_file():
            raise InputError(f"{self.name}: no such file")
        if not self.source.stat().st_size:
            raise InputError(f"{self.name}: the file is empty")
        try:
            # An absolute path, so that a name with a colon is never taken for a protocol.
            container = av.open(str(self.source.absolute()), options=dict(OPTIONS), metadata_errors="ignore")
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: cannot be read as audio ({error.strerror})") from None
        streams = container.streams.audio
        if not streams or streams[0].codec_context is None or not streams[0].rate:
            container.close()
            raise InputError(f"{self.name}: holds no audio that can be decoded")
        return container

    def _file_blocks(self) -> Iterator[np.ndarray]:
        to_float = av.AudioResampler(format="flt", rate=self.sample_rate, frame_size=BLOCK)
        with self._open() as container:
            try:
                for decoded in itertools.chain(container.decode(audio=0), [None]):
                    if decoded is not None:
                        decoded.pts = None
                    for frame in to_float.resample(decoded):
                        yield frame.to_ndarray().reshape(frame.samples, -1)
            except (av.FFmpegError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"{self.name}: the audio is damaged ({cause})") from None

    def _mono(self, block: np.ndarray) -> np.ndarray:
        channels = block.shape[1]
        self.seconds_read = (round(self.seconds_read * self.sample_rate) + len(block)) / self.sample_rate
        if self.channel is not None and not 1 <= self.channel <= channels:
            raise InputError(f"{self.name}: has no channel {self.channel}; they run from 1 to {channels}")
        if self.channel or channels == 1:
            mono = np.ascontiguousarray(block[:, (self.channel or 1) - 1])
        else:
            mono = np.einsum("sc->s", block) / np.float32(channels)
        peak = np.abs(mono).max()
        if not np.isfinite(peak):
            raise InputError(f"{self.name}: holds NaN or infinite samples")
        if peak > MAX_AMPLITUDE:
            raise InputError(f"{self.name}: samples reach {peak:.3g}, where full scale is 1")
        return mono


def _array_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    if array.ndim == 1:
        array = array[:, None]
    elif array.ndim == 2 and array.shape[0] < array.shape[1]:
        array = array.T
    if array.ndim != 2 or array.shape[1] > MAX_CHANNELS or array.dtype.kind not in "fi":
        raise InputError(f"the array ({array.dtype}, shape {array.shape}) is not samples by channels")
    if array.dtype == np.int64:
        raise InputError("the array is int64, which has no known full scale: pass floats around ±1")
    scale = np.float32(1 if array.dtype.kind == "f" else -1 / np.iinfo(array.dtype).min)
    for start in range(0, len(array) if array.size else 0, BLOCK):
        yield array[start : start + BLOCK].astype(np.float32) * scale


def _resample(blocks: Iterable[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    resampler = av.AudioResampler(format="flt", layout="mono", rate=new_rate)
    for block in itertools.chain(blocks, [None]):
        frame = None
        if block is not None:
            frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
            frame.sample_rate = old_rate
        for resampled in resampler.resample(frame):
            yield resampled.to_ndarray()[0]


def write_wav(path: Path, samples: np.ndarray, sample_rate: int) -> None:
    """Mono, 16 bits."""
    with atomic(path) as partial, wave.open(str(partial), "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes(np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2").tobytes())
