import numpy as np
import pytest
from helpers import RATE, harmonics, sung

from singlab import NotSoloSinging
from singlab.analysis.solo import NOISE, check_solo
from singlab.io.audio import Audio

TIME = np.arange(5 * RATE) / RATE
HISS = np.random.default_rng(0).standard_normal(len(TIME))


def steady(hz, count=10):
    return harmonics(np.broadcast_to(hz, TIME.shape), count)


def chords(seconds):
    """Struck triads that die away, a new one every half second."""
    time, rng = np.arange(seconds * RATE) / RATE, np.random.default_rng(1)
    roots = 110 * 2 ** (rng.integers(0, 15, 2 * seconds) / 12)[(2 * time).astype(int)]
    return sum(harmonics(roots * 2 ** (step / 12), 8) for step in (0, 4, 7)) * np.exp(-3 * (time % 0.5))


def stretches(samples, **options):
    return [(s.label, s.onset, s.offset) for s in check_solo(Audio(samples, RATE), **options) if s.label != NOISE]


@pytest.mark.parametrize(
    "samples",
    [
        steady(1000, 1),
        steady(220),
        1e-3 * steady(50),
        steady(120) + 0.01 * HISS,
        steady(100 * 2 ** (TIME / 2), 1),
        steady(300 * (1 + 0.03 * np.sin(2 * np.pi * 5.5 * TIME))),
        steady(440)[: RATE // 2],
    ],
)
def test_a_tone_is_refused_by_name(samples):
    with pytest.raises(NotSoloSinging, match="the array: holds a tone.*--force") as error:
        stretches(samples)
    assert error.value.kind == "a tone"


def test_instruments_and_a_mix_are_refused_with_advice():
    voice = sung([60, 62, 64, 65, 67, 65, 64, 62] * 2, rest=0.1)[: 8 * RATE]
    for samples, kind in ((chords(8), "instruments"), (voice + 0.25 * chords(8), "accompanied singing")):
        with pytest.raises(NotSoloSinging, match=f"holds {kind}, .*eparate the voice"):
            stretches(samples)


@pytest.mark.parametrize("gain", [1, 0.003])
def test_singing_passes_in_noise_hum_and_clipping(gain):
    voice = sung([57, 60, 64, 69, 64, 60, 57, 57], rest=0.15)[: len(TIME)]
    for samples in (
        sung([45], seconds=5, vibrato=(0.4, 0.08)),
        voice,
        voice + 0.15 * voice.std() * HISS,
        voice + 0.03 * steady(50),
        voice.clip(-0.05, 0.05),
    ):
        assert stretches(gain * samples) == []


def test_a_stretch_is_found_where_it_lies(caplog):
    voice = sung([60, 62, 64, 65, 67, 65], rest=0.1)[: 3 * RATE]
    found = stretches(np.concatenate([chords(6), voice, voice, steady(880)[:RATE], voice]))
    assert [kind for kind, *_ in found] == ["instruments", "a tone"] and "taken as rest" in caplog.text
    np.testing.assert_allclose([times for _, *times in found], [[0, 6], [12, 13]], atol=0.45)


def test_noise_and_silence_have_no_pitch_and_are_not_refused():
    for samples in (0.1 * HISS, np.convolve(HISS, np.hanning(200), "same") / 100, 0 * HISS, HISS[:10] / 10):
        (stretch,) = check_solo(Audio(samples, RATE), allow_speech=True)
        assert stretch.label == NOISE and stretch.duration >= len(samples) / RATE


def test_real_recordings(shared):
    def refused(folder, step=1, **options):
        def kind(path):
            try:
                return check_solo(Audio(path), **options) is None
            except NotSoloSinging as error:
                return error.kind

        paths = sorted(path for path in (shared / "data" / folder).iterdir() if path.suffix != ".txt")[::step]
        return [found for found in map(kind, paths) if found]

    assert refused("gtsinger/sung") == refused("ssvd", 3) == refused("karaoke/vocals", 6, allow_speech=True) == []
    assert refused("accompanied/backing").count("instruments") >= 11
    assert len(refused("accompanied/mixed", allow_speech=True)) >= 10
    assert refused("gtsinger/spoken").count("speech") >= 12 and not refused("gtsinger/spoken", allow_speech=True)
