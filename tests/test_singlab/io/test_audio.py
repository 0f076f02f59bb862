from pathlib import Path

import numpy as np
import pytest
from helpers import encode, tone

from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.io.chunks import overlapping
from singlab.io.files import atomic
from singlab.io.outputs import gather_audio


@pytest.mark.parametrize(
    ("name", "codec", "rate", "channels"),
    [
        ("a.wav", "pcm_s16le", 44100, 2),
        ("a.wav", "pcm_u8", 16000, 1),
        ("a.wav", "pcm_s24le", 96000, 6),
        ("a.wav", "pcm_s32le", 48000, 1),
        ("a.wav", "pcm_f32le", 48000, 1),
        ("a.aiff", "pcm_s16be", 22050, 1),
        ("a.flac", "flac", 44100, 2),
        ("a.mp3", "libmp3lame", 44100, 1),
        ("a.m4a", "aac", 44100, 2),
        ("a.ogg", "vorbis", 44100, 2),
        ("a.opus", "libopus", 48000, 1),
        ("a.webm", "libopus", 48000, 2),
    ],
)
def test_formats_decode_to_the_same_sound_with_no_delay(tmp_path, name, codec, rate, channels):
    def chirp(rate):
        t = np.arange(2 * rate) / rate
        return 0.3 * np.sin(2 * np.pi * (200 * t + 100 * t**2))

    audio = Audio(encode(tmp_path / name, np.tile(chirp(rate), (channels, 1)), rate, codec))
    samples = audio.read(16000)
    assert audio.sample_rate == rate
    assert audio.seconds_read == pytest.approx(2, abs=0.03)
    assert np.std(samples[800:31000] - chirp(16000)[800:31000]) < 0.02


def test_arrays_and_channels():
    stereo = np.stack([tone(1), np.zeros(16000, np.float32)])
    np.testing.assert_allclose(Audio(stereo, 16000).read(), tone(1))
    np.testing.assert_allclose(Audio(stereo.T, 16000, channel=1).read(), tone(1))
    np.testing.assert_allclose(Audio((tone(1) * 32768).astype(np.int16), 16000).read(), tone(1), atol=1e-4)
    with pytest.raises(InputError, match="no channel 3"):
        Audio(stereo, 16000, channel=3).read()
    with pytest.raises(InputError, match="sample rate"):
        Audio(stereo)


def test_bad_files_are_named(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio at all")
    encode(tmp_path / "nan.wav", np.append(tone(1), np.nan), 16000, "pcm_f32le")
    (tmp_path / "header.wav").write_bytes(encode(tmp_path / "x.wav", tone(1), 16000, "pcm_s16le").read_bytes()[:78])
    causes = {
        "empty": "empty",
        "text": "cannot be read",
        "nan": "NaN",
        "header": "no samples",
        "gone": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.wav: .*{cause}"):
            Audio(tmp_path / f"{name}.wav").read()


def test_chunks_tile_any_stream():
    rng = np.random.default_rng(0)
    for _ in range(200):
        total, size, context = rng.integers(1, 200), rng.integers(1, 40), rng.integers(0, 50)
        blocks = np.split(np.arange(total), np.sort(rng.integers(0, total, 5)))
        chunks = list(overlapping(blocks, size, context))
        assert np.concatenate([c.data[c.start : c.end] for c in chunks]).tolist() == list(range(total))
        for chunk in chunks:
            assert chunk.data[0] == max(chunk.data[chunk.start] - context, 0)
            assert chunk.data[-1] == min(chunk.data[chunk.end - 1] + context, total - 1)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (target := tmp_path / "a.txt").write_text("old")
    with pytest.raises(RuntimeError), atomic(target) as partial:
        partial.write_text("half")
        raise RuntimeError
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a.txt", "old")]


def test_inputs_of_one_name_get_different_outputs(tmp_path):
    for name in ("a/song.wav", "a/song.flac", "a/._song.wav", "b/Song.wav", "b/v1.2.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(gather_audio([Path("a")]).values()) == ["song.flac", "song.wav"]
    names = gather_audio([Path("a/song.wav"), Path("b"), Path("b/Song.wav")]).values()
    assert sorted(names) == ["a/song", "b/Song", "b/v1.2"]
