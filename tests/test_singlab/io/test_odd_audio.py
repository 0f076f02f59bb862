"""Recordings as phones, editors and failed transfers leave them, and as Python users hold them."""

import io
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from helpers import encode, take, tone

from singlab.errors import InputError
from singlab.io.audio import Audio, each_source, write_wav
from singlab.io.fingerprints import Fingerprints, fingerprint
from singlab.io.outputs import gather_audio
from singlab.segments import runs

NOTES = [(1, 3), (5, 7)]
TWICE = [*NOTES, (9, 11), (13, 15)]


def song(rate=48000):
    return tone(8, rate) * ((np.arange(8 * rate) // rate) % 4 % 3 > 0)


def heard(source):
    """The stretches that sound, their level, and what is said of the file."""
    samples = (audio := Audio(source)).read(16000)
    level = samples[: len(samples) // 160 * 160].reshape(-1, 160).std(axis=1)
    return [(a / 100, b / 100) for a, b, on in runs(level > 0.05) if on], np.median(level[level > 0.05]), audio.faults


def assert_heard(source, notes, said=None):
    found, level, faults = heard(source)
    np.testing.assert_allclose(found, notes, atol=0.1)
    assert level == pytest.approx(0.2 / 2**0.5, rel=0.1)
    assert said is None or (said in faults[0] and str(source) in faults[0] if said else not faults)


def remux(source, target, keep=lambda seconds: True, delay=0, video=False):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.audio[0])
        if video:
            picture = new.add_stream("mpeg4", rate=1, width=16, height=16)
            for second in range(10):
                frame = av.VideoFrame(16, 16, "yuv420p")
                frame.pts, frame.time_base = second, Fraction(1)
                new.mux(picture.encode(frame))
        for packet in old.demux(audio=0):
            if packet.pts is not None and keep(packet.pts * packet.time_base):
                packet.pts = packet.dts = packet.pts + int(delay / packet.time_base)
                packet.stream = stream
                new.mux(packet)
    return target


def test_lost_packets_leave_the_later_notes_at_their_times():
    whole = encode(Path("whole.webm"), song(), 48000, "libopus")
    assert_heard(whole, NOTES, "")
    assert_heard(remux(whole, Path("gap.webm"), lambda seconds: not 3.25 < seconds < 4.75), NOTES, "gap")
    data = bytearray(encode(path := Path("a.opus"), song(), 48000, "libopus").read_bytes())
    pages = [i for i in range(len(data)) if data[i : i + 4] == b"OggS"]
    data[pages[5] + 200] ^= 0xFF  # the page of the fourth second
    path.write_bytes(data)
    assert_heard(path, NOTES, "from 3.0")


@pytest.mark.parametrize(("rate", "channels"), [(48000, 1), (44100, 1), (48000, 2)])
def test_joined_mp3s_are_read_to_the_end(rate, channels):
    first = encode(Path("a.mp3"), song(), 48000, "libmp3lame").read_bytes()
    second = encode(Path("b.mp3"), np.tile(song(rate), (channels, 1)), rate, "libmp3lame").read_bytes()
    assert_heard(first + second, TWICE)
    assert_heard(first + bytes(2000), NOTES, "")


def test_a_wav_whose_header_is_wrong():
    write_wav(path := Path("a.wav"), song(16000), 16000)
    data = path.read_bytes()
    path.write_bytes(data[:40] + struct.pack("<I", 32000) + data[44:])
    assert_heard(path, NOTES, "declares only 1.0 s")
    path.write_bytes(data[: 44 + 4 * 32000])
    assert_heard(path, NOTES[:1], "the last 4.0 s are missing")
    path.write_bytes(data[:40] + b"\xff" * 4 + data[44:])  # as a pipe leaves it
    assert_heard(path, NOTES, "")
    path.write_bytes(data + b"LIST" + struct.pack("<I", 50_000) + b"INFO" + b"x" * 49_996)
    assert_heard(path, NOTES, "")


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.mp3", "libmp3lame"), ("a.webm", "libopus")])
def test_a_cut_file_says_how_much_is_missing(name, codec):
    data = encode(path := Path(name), song(), 48000, codec).read_bytes()
    path.write_bytes(data[: len(data) * 52 // 100])
    assert "s are missing" in heard(path)[2][-1]


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (0, 0, 1, 0, 0, 0), (1, 1)])
def test_the_voice_survives_the_mix(gains):
    hiss = np.random.default_rng(0).normal(0, 1e-3, (len(gains), 8 * 16000))
    assert_heard(encode(Path("a.flac"), np.outer(gains, song(16000)) + hiss, 16000, "flac"), NOTES, "")


def test_ordinary_stereo_is_the_mean():
    left, right = take(9, 1), 0.5 * take(9, 1) + 0.3 * take(9, 2)
    np.testing.assert_allclose(Audio(np.stack([left, right]), 16000).read(), (left + right) / 2, atol=1e-7)


def test_times_are_on_a_videos_clock():
    late = remux(encode(Path("a.m4a"), song(), 48000, "aac"), Path("late.mkv"), delay=1.5, video=True)
    assert_heard(late, np.array(NOTES) + 1.5, "")


def test_a_folder_gives_phone_formats_and_names_what_it_skips(caplog):
    for name, codec in (("in/memo.caf", "pcm_s16le"), ("in/video.mov", "aac")):
        assert_heard(encode(Path(name), song(), 48000, codec), NOTES, "")
    Path("in/take.xyz").touch()
    Path("in/notes.txt").touch()
    assert sorted(gather_audio([Path("in")]).values()) == ["memo", "video"]
    assert "take.xyz" in caplog.text and "notes.txt" not in caplog.text


@pytest.mark.parametrize(
    ("name", "notes", "said"),
    [
        ("gap.webm", NOTES, "3.25 to 4.75"),
        ("flipped_byte.opus", NOTES, "3.01 to 4.01"),
        ("half.wav", NOTES[:1], "4.0 s are missing"),
        *((name, TWICE, None) for name in ("joined.mp3", "rate_change.mp3", "mono_then_stereo.mp3")),
        *((name, NOTES, None) for name in ("zero_tail.mp3", "stale_size.wav", "antiphase.flac", "video.mov")),
    ],
)
def test_the_reference_files(shared, name, notes, said):
    found, _, faults = heard(shared / "data/odd-files/audio" / name)
    np.testing.assert_allclose(found, notes, atol=0.1)
    assert said is None or said in faults[0]


def test_what_python_users_hold():
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    write_wav(path := Path("a.wav"), take(1, 0), 16000)
    expected, data = Audio(path).read(), path.read_bytes()
    tensor = torch.from_numpy(expected)
    with path.open("rb") as file:
        for source in (str(path), data, bytearray(data), file, file, io.BytesIO(data), Pipe(data)):
            np.testing.assert_array_equal(Audio(source).read(), expected)
    for source in (tensor.clone().requires_grad_(), tensor.bfloat16(), tensor[None, None], expected.tolist()):
        np.testing.assert_allclose(Audio(source, 16000).read(), expected, atol=1e-3)
    with path.open() as text, pytest.raises(InputError, match="binary mode"):
        Audio(text)
    for batch in (np.zeros((8, 16000)), torch.zeros(8, 1, 16000), [expected] * 2, ["a.wav"], (expected, 16000)):
        with pytest.raises(InputError, match="`many`"):
            Audio(batch, 16000)


def test_one_recording_is_never_taken_for_many():
    def count(sources):
        return [rate for _, rate in each_source(sources, 8000)]

    assert all(count(one) == [8000] for one in ("ab.wav", Path("a"), b"ab", io.BytesIO(b"a\nb"), np.zeros((99, 2))))
    assert count(torch.zeros(3, 99)) == count(np.array(["a", "b", "c"])) == [8000] * 3
    assert count((np.zeros(99), 44100)) == [44100] and count([(np.zeros(9), 44100), "a"]) == [44100, 8000]


def test_a_fingerprint_knows_copies_and_tells_takes_apart():
    rng = np.random.default_rng(0)
    takes = [Audio(take(1, seed, 48000), 48000) for seed in range(40)]
    known = Fingerprints(prints := [fingerprint(audio) for audio in takes])
    assert all(known.copies(own) == [own] for own in prints)
    samples = takes[0].read()
    for name, codec, rate in (("a.flac", "flac", 44100), ("a.wav", "pcm_u8", 16000), ("a.mp3", "libmp3lame", 48000)):
        copy = encode(Path(name), np.stack([samples] * 2) * rng.uniform(1, 3), 48000, codec, rate)
        assert known.copies(fingerprint(Audio(copy))) == prints[:1]


def test_fingerprints_stay_as_stored_models_have_them():
    noise = np.random.RandomState(0).normal(0, 0.1, 8000)
    assert fingerprint(Audio(noise, 4000)) == "08deb1724fd7bfac86ca3dddea8afe937e8b9b08a0f156a2702e0b34dcaf92a4"


def test_a_title_that_is_not_utf_8_is_no_obstacle():
    write_wav(path := Path("tagged.wav"), tone(1), 16000)
    plain, title = path.read_bytes(), "Après un rêve\0".encode("latin-1")
    tag = b"LIST" + struct.pack("<I", 12 + len(title)) + b"INFOINAM" + struct.pack("<I", len(title)) + title
    body = plain[8:].replace(b"data", tag + b"data", 1)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    np.testing.assert_allclose(Audio(path).read(16000), tone(1), atol=1e-4)
