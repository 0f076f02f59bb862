"""`pmsing adapt`'s method, on a model for which a new singer is the old one some semitones higher."""

import shutil
from pathlib import Path

import by_pitch
import numpy as np
import pytest
import torch
from helpers import ROOT, pmsing, weights

from pmsing import Detector
from pmsing.cli.adapt import adapt_to_folder
from pmsing.data.batches import cached_examples
from pmsing.data.unlabelled import read_unlabelled
from pmsing.labels import MODES
from pmsing.normalisation import find_offset, hear, mean_offset
from pmsing.relabelling import FOLDS, Discriminant
from singlab.errors import InputError
from singlab.io.audio import write_wav
from singlab.io.cache import Cache


def record(modes, semitones):
    """Each mode's notes lie up to 3 semitones either side, as no voice is uniform."""
    seen = [modes[:i].count(mode) for i, mode in enumerate(modes)]
    write_wav(Path("me/0.wav"), by_pitch.singing(modes, semitones + 3 * (np.array(seen) % 3 - 1)), 16000)


@pytest.mark.parametrize("counts", [(21, 6, 3), (3, 21, 6), (6, 3, 21)])
@pytest.mark.parametrize("semitones", [-5, 7])
def test_the_offset_is_the_voices_whatever_the_shares_of_the_modes(counts, semitones):
    record(np.repeat(MODES, counts).tolist(), semitones)
    model, cache = Detector.load(by_pitch.save_model(Path("model"))).model, Cache(Path("cache"))
    examples = cached_examples(read_unlabelled(Path("me"), cache), model, cache)
    habit = 12 * (counts[2] - counts[0]) / sum(counts)
    assert 12 * mean_offset(model, examples)[by_pitch.OCTAVES] == pytest.approx(semitones + habit, abs=0.5)
    assert 12 * (offset := find_offset(model, examples))[by_pitch.OCTAVES] == pytest.approx(semitones, abs=1.5)
    assert hear(model, examples, offset).shares == pytest.approx(np.array(counts) / sum(counts), abs=0.01)


@pytest.mark.parametrize("modes", [["breathy"] * 6, ["neutral", "pressed"] * 3, ["neutral"] * 60 + [*MODES] * 2])
def test_without_enough_of_each_mode_only_the_normalisation_changes(modes):
    write_wav(Path("me/0.wav"), by_pitch.singing(modes, semitones=3), 16000)
    outcome = adapt_to_folder(Detector.load(by_pitch.save_model(Path("model"))), Path("me"), Path("mine"))
    before, after = (Detector.load(folder).model for folder in ("model", "mine"))
    assert outcome.shifted and not outcome.trained and torch.equal(before.network.weight, after.network.weight)
    assert 0 < (after.frontend.mean - before.frontend.mean)[by_pitch.OCTAVES] < 3.2 / 12
    assert [segment.label for segment in Detector.load("mine")("me/0.wav", force=True)] == modes
    assert outcome.seconds == pytest.approx({mode: 2 * modes.count(mode) for mode in MODES}, rel=0.05, abs=0.2)


def test_a_few_notes_change_nothing():
    record(["breathy", "neutral"], semitones=3)
    outcome = adapt_to_folder(Detector.load(by_pitch.save_model(Path("run/model"))), Path("me"), Path("mine/model"))
    assert not outcome.adapted and weights(Path("mine")) == weights(Path("run"))


def test_the_discriminant_overrules_labels_that_are_wrong_at_random():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=3000)
    features = (4 * np.eye(3, 10)[truth] + rng.normal(size=(3000, 10))).astype(np.float32)
    given = np.where(rng.random(3000) < 0.4, rng.integers(3, size=3000), truth)
    discriminant = Discriminant(features - features.mean(axis=0), np.ones(3000, bool), np.arange(3000) % FOLDS)
    found = discriminant.scores(np.eye(3, dtype=np.float32)[given]).argmax(axis=1)
    assert np.mean(given == truth) < 0.75 and np.mean(found == truth) > 0.98


def test_the_adapt_command():
    model = by_pitch.save_model(Path("model"))
    record(modes := np.random.default_rng(0).permutation([*MODES] * 9).tolist(), semitones=2)
    write_wav(Path("quiet/a.wav"), np.zeros(32000), 16000)
    Path("me/0.csv").write_text("labels are never opened")
    shutil.copy(ROOT / "tests/helpers.py", ".")
    done = pmsing("adapt", "me", "--model", model, "--out", "mine", "--import", by_pitch.__file__)
    assert done.returncode == 0 and "18 s breathy" in done.stderr, done.stderr
    before, after = (Detector.load(folder).model for folder in (model, "mine"))
    moved = (after.frontend.mean - before.frontend.mean)[by_pitch.OCTAVES]
    assert moved == pytest.approx(2 / 12, abs=0.02) and not torch.equal(before.network.weight, after.network.weight)
    assert [segment.label for segment in Detector.load("mine")("me/0.wav", force=True)] == modes
    for folder, out, cause in (
        ("me", "mine", "exists already"),
        ("quiet", "new", "no singing"),
        ("no", "new", "no such"),
    ):
        with pytest.raises(InputError, match=cause):
            adapt_to_folder(Detector.load(model), Path(folder), Path(out))
    assert not Path("new").exists()
