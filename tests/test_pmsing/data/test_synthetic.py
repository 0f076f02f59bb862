import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from pmsing.data.corpus import statistics
from pmsing.data.loading import load_corpus
from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.labels import MODES
from singlab.io.audio import Audio
from singlab.io.cache import Cache
from singlab.voice import SAMPLE_RATE, Controls, Voice, sing
from singlab.voice.glottis import lf_pulse
from singlab.voice.tract import VOWELS


def test_the_default_corpus_is_pinned_and_hides_the_mode_from_loudness(cache_folder):
    cache = Cache(cache_folder)
    corpus = load_corpus(synthetic_folder(cache), cache)
    assert corpus.name == "synthetic"
    rows = [
        (r["singer"], round(r["seconds"]), r["songs"], r["utterances"], round(r["event_seconds"][2], 2))
        for r in statistics(corpus.utterances)
    ]
    assert rows == [
        ("DM", 1189, 16, 240, 0.89),
        ("MM", 677, 10, 150, 0.73),
        ("SF", 924, 10, 150, 1.06),
        ("VF", 644, 10, 150, 0.68),
        ("Total", 3434, 46, 690, 0.84),
    ]
    pairs = [pair for u in corpus.utterances for pair in zip(u.segments, u.segments[1:], strict=False)]
    legato = [(a, b) for a, b in pairs if a.offset == b.onset]
    assert len(legato) / len(pairs) == pytest.approx(0.45, abs=0.03)
    assert all(a.label != b.label for a, b in legato)

    cues, tilts, labels = [], [], []
    for utterance in corpus.utterances[:240]:
        samples = Audio(utterance.recording.path).read()
        for event in utterance.events:
            part = samples[round(event.onset * SAMPLE_RATE) : round(event.offset * SAMPLE_RATE)]
            cues.append([20 * np.log10(part.std()), np.log(event.duration)])
            tilts.append(20 * np.log10(np.diff(part).std() / part.std()))
            labels.append(event.label)
    for classifier in (LogisticRegression(), RandomForestClassifier(50, min_samples_leaf=10, random_state=0)):
        assert cross_val_score(classifier, cues, labels).mean() == pytest.approx(1 / 3, abs=0.06)
    mean_tilts = [np.mean([t for t, label in zip(tilts, labels, strict=True) if label == m]) for m in MODES]
    assert mean_tilts == pytest.approx([-21.50, -22.31, -19.06], abs=0.05)  # pins the sound itself


def test_the_seed_decides_the_corpus(tmp_path):
    def first_file(name, seed):
        return min(synthetic_folder(Cache(tmp_path / name), seed, 0.01).rglob("*.wav")).read_bytes()

    assert first_file("a", 3) == first_file("b", 3) != first_file("a", 4)


@pytest.mark.parametrize("rd", [0.5, 1.0, 1.5, 2.0])
def test_lf_pulse_follows_fants_h1_h2_regression(rd):
    spectrum = np.abs(np.fft.rfft(lf_pulse(rd)))
    assert spectrum[0] < 1e-6
    assert 20 * np.log10(spectrum[1] / spectrum[2]) == pytest.approx(-7.6 + 11.1 * rd, abs=1.6)


def test_the_voice_has_the_pitch_level_noise_and_formant_that_it_is_given():
    ones = np.ones(200)
    controls = Controls(120 * ones, 0.1 * ones, ones, 15 * ones, 0 * ones, np.tile(VOWELS["a"], (200, 1)))
    samples = sing(Voice(), controls, np.random.default_rng(0))[24000:72000]
    power = np.abs(np.fft.rfft(samples)) ** 2  # a bin per Hz
    assert samples.std() == pytest.approx(0.1, rel=0.05)
    assert 10 * np.log10(power[::120].sum() / (power.sum() - power[::120].sum())) == pytest.approx(15, abs=1.5)
    assert 400 + power[400:].argmax() == 720
