import numpy as np
import pytest
from helpers import RATE, ROOT, harmonics, sung

from singlab.analysis.contours import contours_of
from singlab.analysis.notes import find_notes, note_name, tuning_of
from singlab.io.audio import Audio


def notes_of(samples):
    return find_notes(contours_of(Audio(samples, RATE)))


@pytest.mark.parametrize(("hz", "snr_db"), [(85, 25), (220, 12), (440, 20), (990, 30)])
def test_the_measures_of_a_known_signal(hz, snr_db):
    clean = harmonics(np.full(RATE, hz), 6)
    noisy = clean + clean.std() * 10 ** (-snr_db / 20) * np.random.default_rng(0).standard_normal(RATE)
    found = contours_of(Audio(noisy, RATE))
    assert np.isfinite(found.midi[3:-3]).all()
    assert np.nanmedian(found.midi) == pytest.approx(69 + 12 * np.log2(hz / 440), abs=0.05)
    assert np.nanmedian(found.hnr) == pytest.approx(snr_db, abs=1)
    assert np.nanmedian(found.h1_h2) == pytest.approx(20 * np.log10(2), abs=0.7)
    assert np.median(found.level) == pytest.approx(20 * np.log10(clean.std()), abs=0.5)


def test_no_measure_hangs_on_the_gain_or_on_the_chunks(monkeypatch):
    samples = sung([55, 59, 62])
    whole = contours_of(Audio(samples, RATE))
    monkeypatch.setattr("singlab.analysis.framing.CHUNK", 23)
    parts = contours_of(Audio(samples / 100, RATE))
    for name in ("midi", "cpp", "hnr", "h1_h2"):
        np.testing.assert_allclose(getattr(parts, name), getattr(whole, name), atol=0.2)


def test_they_agree_with_praat(monkeypatch):
    import parselmouth

    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from plain.praat import measures

    rng, rows = np.random.default_rng(0), []
    for seed in range(12):
        samples = sung([rng.uniform(45, 74)], seconds=0.8, rest=0, breath_db=rng.uniform(-35, -8), seed=seed)
        _, hz, hnr, cpp = measures(parselmouth.Sound(samples.astype(float), RATE))
        own = contours_of(Audio(samples, RATE))
        assert np.nanmedian(own.midi) == pytest.approx(69 + 12 * np.log2(np.median(hz[hz > 0]) / 440), abs=0.1)
        rows.append([(np.nanmean(own.hnr), hnr), (np.nanmean(own.cpp), cpp)])
    assert all(np.corrcoef(pairs)[0, 1] > 0.93 for pairs in np.transpose(rows, (1, 2, 0)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rest", "vibrato"), [(0.1, 0), (0, 0), (0, 0.8)])
def test_the_notes_of_a_random_melody(seed, rest, vibrato):
    rng = np.random.default_rng(seed)
    melody = rng.uniform(50, 66) + np.cumsum(rng.choice([-4, -2, -1, 1, 2, 3], 6))
    notes = notes_of(sung(melody, seconds=0.8, rest=rest, vibrato=(5.5, vibrato), seed=seed))
    np.testing.assert_allclose([note.midi for note in notes], melody, atol=0.2)
    np.testing.assert_allclose([note.first / 100 for note in notes], np.arange(6) * (0.8 + rest), atol=0.1)


def test_a_new_vowel_on_the_same_pitch_is_a_new_note():
    samples = sung([60], seconds=1.5, rest=0)
    samples *= 1 - 0.75 * np.exp(-(((np.arange(len(samples)) / RATE - 0.7) / 0.04) ** 2))
    assert [round(note.first / 100, 1) for note in notes_of(samples)] == [0, 0.7]


@pytest.mark.parametrize(("rate", "semitones"), [(4.5, 1.2), (5.5, 0.5), (7.5, 0.3)])
def test_vibrato(rate, semitones):
    (note,) = notes_of(sung([64], seconds=2, vibrato=(rate, semitones)))
    assert note.vibrato_rate == pytest.approx(rate, abs=0.1) and note.midi == pytest.approx(64, abs=0.1)
    assert note.vibrato_extent == pytest.approx(100 * semitones, rel=0.12)
    assert np.isnan(notes_of(sung([64], seconds=2))[0].vibrato_rate)


@pytest.mark.parametrize("cents", [-45, 0, 30])
def test_the_singers_own_tuning(cents):
    assert tuning_of(notes_of(sung(np.array([57, 60, 64, 62]) + cents / 100))) == pytest.approx(cents, abs=7)
    assert [note_name(midi) for midi in (21, 59.6, 61, 69)] == ["A0", "C4", "C#4", "A4"]


def test_a_soft_note_beside_a_loud_one_is_kept():
    notes = notes_of(np.concatenate([sung([60]), 10 ** (-26 / 20) * sung([64])]))
    assert [note_name(note.midi) for note in notes] == ["C4", "E4"]
