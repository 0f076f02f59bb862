"""A media file's sound through PyAV, on the file's own clock, with an account of what is missing from it."""

import io
import itertools
import re
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from singlab.errors import InputError
from singlab.segments import MAX_SECONDS

BLOCK = 1 << 16  # samples
GAP = 0.05  # seconds. Timestamps are rounded, so a shorter step between two packets is no gap.
SHORTFALL = 0.25  # seconds by which a whole file may be shorter than its header says, as encoders pad
NAMED_GAPS = 3
BARE = ("mp3", "aac", "ac3", "eac3", "amr", "dts")  # streams of packets, with no container and no timestamps
# A WAV header says all that is needed: FFmpeg's default probe takes ten times as long as a short file. And its
# packets are so small that Python would spend longer on each than FFmpeg does.
WAV_OPTIONS = {"probesize": "32", "max_size": "16384"}
WAV_HEADER_OPTIONS = {"max_size": "1024"}  # opening takes as long as searching the first packet for other formats
UNKNOWN_SIZE = (0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF, 0)  # what programs write that cannot seek back


def _wav_surplus(file: BinaryIO) -> int | None:
    """The bytes of sound beyond what a WAV header declares, negative if cut off; None for other formats.

    FFmpeg tells neither: it stops at the declared size, and shortens the duration of a cut file to match.
    """
    total = file.seek(0, io.SEEK_END)
    file.seek(0)
    if not re.match(rb"RIFF....WAVE", file.read(12), re.DOTALL):
        return None
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        end = file.tell() + size
        if name == b"data":
            file.seek(end)
            following = re.match(rb"\0?(ID3|TAG|[A-Za-z_][\w ]{3}(....))", file.read(9), re.DOTALL)
            metadata = following and int.from_bytes(following[2] or b"", "little") <= total - end
            return 0 if metadata or size in UNKNOWN_SIZE else total - end
        if not name.isascii() or b"\0" in name:
            break
        file.seek(end + size % 2)
    return 0


class MediaFile:
    """The first sound track of a path or a seekable binary file. After `blocks`, `faults` names what it lacked."""

    def __init__(self, source: Path | BinaryIO, name: str) -> None:
        self.source, self.name = source, name
        self.faults: list[str] = []
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            if not file.seek(0, io.SEEK_END):
                raise InputError(f"{name}: the file is empty")
            surplus = _wav_surplus(file)
        self._options = {"protocol_whitelist": "file"} | ({} if surplus is None else WAV_OPTIONS)
        self._header_faults: list[str] = []
        with self._open(**{} if surplus is None else WAV_HEADER_OPTIONS) as container:
            stream = self._stream(container)
            self.sample_rate: int = stream.codec_context.sample_rate
            self.stated_seconds = self._stated_seconds(container, stream)
            if len(container.streams.audio) > 1:
                self._header_faults.append(f"has {len(container.streams.audio)} sound tracks; only the first is read")
            extra_seconds = 8 * (surplus or 0) / (stream.codec_context.bit_rate or np.inf)
        if extra_seconds > SHORTFALL:
            self._options["ignore_length"] = "1"
            self._header_faults.append(f"its header declares only {self.stated_seconds:.1f} s; all of it is read")
        self.stated_seconds += abs(extra_seconds)
        if self.stated_seconds > MAX_SECONDS and extra_seconds >= 0:
            raise self._too_long()

    def _too_long(self) -> InputError:
        return InputError(f"{self.name}: longer than the limit of {MAX_SECONDS // 3600} hours")

    def _open(self, **options: str) -> av.container.InputContainer:
        source: Any = self.source
        if isinstance(source, Path):
            source = str(source.absolute())  # so that a name with a colon is never taken for a protocol
        else:
            source.seek(0)
        try:
            return av.open(source, "r", options=self._options | options)
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: cannot be read as audio ({error.strerror})") from None

    def _stream(self, container: av.container.InputContainer) -> av.AudioStream:
        for stream in container.streams.audio:
            if stream.codec_context is not None and stream.codec_context.sample_rate:
                return stream
        raise InputError(f"{self.name}: holds no audio that can be decoded")

    @staticmethod
    def _stated_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
        """The sound's length by the header, or 0 if the file has none to trust."""
        if stream.duration and stream.time_base:
            seconds = float(stream.duration * stream.time_base)
        else:
            seconds = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
        # For a bare stream of packets, FFmpeg guesses from the size unless a header says that there should be more.
        bare = container.format.name in BARE
        return (
            0 if bare and seconds * (stream.codec_context.bit_rate or 0) / 8 < 1.01 * (container.size or 0) else seconds
        )

    def blocks(self) -> Iterator[np.ndarray]:
        """Consecutive float (samples, channels) blocks at `sample_rate`, with silence wherever sound is missing."""
        with self._open() as container:
            # A change of format, like a gap, ends a converter's run.
            for _, run in itertools.groupby(self._timed_frames(container), lambda item: item[0]):
                converter = av.AudioResampler(format="flt", rate=self.sample_rate, frame_size=BLOCK, threads=1)
                for _, gap, frame in itertools.chain(run, [(None, 0.0, None)]):
                    if gap and frame is not None:
                        silent = round(gap * self.sample_rate)
                        for start in range(0, silent, BLOCK):
                            yield np.zeros((min(BLOCK, silent - start), frame.layout.nb_channels), np.float32)
                    try:
                        converted = converter.resample(frame)
                    except (av.FFmpegError, ValueError) as error:
                        raise InputError(f"{self.name}: the audio is damaged ({error})") from None
                    yield from (part.to_ndarray().reshape(part.samples, -1) for part in converted)

    def _timed_frames(self, container: av.container.InputContainer) -> Iterator[tuple[Any, float, av.AudioFrame]]:
        """Each frame, after what identifies its run of like frames and the seconds of silence that precede it."""
        origin = (container.start_time or 0) / av.time_base  # the timestamp of second 0; a video's may be first
        position, sound, damaged, run = 0.0, 0.0, False, 0
        gaps: list[tuple[float, float]] = []
        for frame in self._frames(container):
            if frame is None:
                damaged = True
                continue
            step = 0.0 if frame.time is None else frame.time - origin - position
            gap = step if step > (0.002 if damaged else GAP) else 0.0
            if step < -GAP:  # the clock starts again, as in a chain of Ogg streams
                origin += step
            if damaged or (gap and sound):
                gaps.append((position, position + gap))
            run, damaged, frame.pts = run + bool(gap), False, None
            sound += frame.samples / frame.sample_rate
            position += gap + frame.samples / frame.sample_rate
            if position > MAX_SECONDS:
                raise self._too_long()
            yield (run, frame.format.name, frame.layout.name, frame.sample_rate), gap, frame
        if damaged and not sound:
            raise InputError(f"{self.name}: the audio is damaged throughout")
        self.faults = [*self._header_faults, *_describe(gaps, timed=container.format.name not in BARE)]
        if (lacking := self.stated_seconds - position) > SHORTFALL:
            self.faults.append(f"is cut off at {position:.1f} s; the last {lacking:.1f} s are missing")

    def _frames(self, container: av.container.InputContainer) -> Iterator[av.AudioFrame | None]:
        """None stands for a packet that cannot be decoded. A player goes on after one, and so does this."""
        try:
            for packet in container.demux(self._stream(container)):
                try:
                    yield from packet.decode()  # type: ignore[misc]
                except av.FFmpegError:
                    yield None
        except av.FFmpegError as error:
            if not self.stated_seconds:  # else the length will show what is lost
                raise InputError(f"{self.name}: the audio is damaged ({error.strerror})") from None


def _describe(gaps: list[tuple[float, float]], timed: bool) -> list[str]:
    if not gaps:
        return []
    named = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in gaps[:NAMED_GAPS])
    more = f" and at {len(gaps) - NAMED_GAPS} more places" if len(gaps) > NAMED_GAPS else ""
    caveat = "" if timed else "; this format has no timestamps, so more may be lost there"
    return [f"has a gap of damaged or missing sound from {named}{more}, which is read as silence{caveat}"]
