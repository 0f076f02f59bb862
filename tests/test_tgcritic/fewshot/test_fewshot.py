import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_recipe, sung, tone, train
from sklearn.linear_model import Ridge

from singlab.analysis.contours import contours_of
from singlab.analysis.pitch import PitchTracker
from singlab.analysis.whisper import WhisperEncoder
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.voice.bending import bend
from tgcritic import Critic, TooLittleSinging
from tgcritic.fewshot import ridge
from tgcritic.fewshot.degradation import ranking_pair
from tgcritic.models.singing import NO_PITCH, singing_measures
from tgcritic.models.tuning import tuning_measures


def melody(notes):
    return np.concatenate([tone(0.5, hz=440 * 2 ** ((note - 69) / 12)) for note in notes])


def test_the_encoder_equals_that_of_transformers(whisper):
    from transformers import WhisperFeatureExtractor

    samples = (tone(30) + np.random.default_rng(0).normal(0, 0.01, 480_000)).astype(np.float32)
    (ours := WhisperEncoder(128, 2).eval()).load_published(whisper[0] / "model.safetensors")
    with torch.no_grad():
        theirs = whisper[1](WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt").input_features)
        found = whisper[1].layer_norm(ours(torch.from_numpy(samples)[None])[-1])
    torch.testing.assert_close(found, theirs.last_hidden_state, atol=2e-3, rtol=0)
    with pytest.raises(InputError, match="width 64"):
        WhisperEncoder(64, 2).load_published(whisper[0] / "model.safetensors")


def test_degrading_detunes_and_the_twin_stays_in_tune():
    tracker = PitchTracker()
    assert np.nanmedian(tracker.contour(Audio(bend(tone(1), np.full(100, 1.5)), 16000))) == pytest.approx(
        58.5, abs=0.05
    )
    tune = melody([57, 59, 61, 62, 64, 62, 59, 57, 64, 61])
    pairs = [ranking_pair(tune, tracker, np.random.default_rng(seed)) for seed in range(4)]
    on_grid = np.array([[tuning_measures(tracker.contour(Audio(side, 16000)))[1] for side in pair] for pair in pairs])
    assert on_grid[:, 0].min() > 0.95 and on_grid[:, 1].max() < 0.7


def test_the_measures_follow_the_singing_and_not_its_key_or_level():
    def measures(samples):
        return singing_measures(contours_of(Audio(samples, 16000)))

    tune = np.array([57, 59, 61, 62, 64, 62, 59])
    in_key, slow, share, cpp = plain = measures(sung(tune, vibrato=(5.5, 0.4)))
    np.testing.assert_allclose(measures(0.05 * sung(tune + 1.4, vibrato=(5.5, 0.4)))[:3], plain[:3], atol=0.1)
    assert in_key > 0.85 and measures(sung(tune + np.resize([0.4, -0.3, 0], 7)))[0] < 0.65
    _, wobbling, wobbling_share, _ = measures(sung(tune, vibrato=(2.5, 0.4)))
    assert wobbling > slow + 1 and wobbling_share < 0.3 < 0.7 < share
    assert measures(sung(tune, vibrato=(5.5, 0.4), breath_db=-12))[3] < cpp - 3
    np.testing.assert_allclose(measures(np.zeros(80_000, np.float32)), NO_PITCH)


def sample_of(songs, ratings, pairs, copies, measures=3, per_layer=20):
    rows = (ridge.Rows(values, np.arange(len(values))) for values in (songs, pairs, copies))
    return ridge.Sample(ridge.Layout(measures, per_layer), next(rows), ratings, *rows)


@pytest.mark.parametrize("per_layer", [4, 20])  # fewer columns than rows, and more
def test_the_fit_is_the_mean_of_two_weighted_ridge_regressions(per_layer):
    rng, size = np.random.default_rng(0), 3 + 5 * per_layer
    x, y = rng.normal(3, 2, (20, size)), rng.normal(2, 1, 20)
    pairs, copies = rng.normal(size=(8, size)), rng.normal(size=(10, size))
    setting = ridge.Setting(depth=3, tuning_weight=3, pair_weight=0.5, invariance_weight=2, penalty=0.2)
    weights, bias = next(ridge.solutions(sample_of(x, y, pairs, copies, 3, per_layer), [setting]))

    rows = np.concatenate([x - x.mean(axis=0), pairs, copies]) / x.std(axis=0)
    targets, weight = np.array([*(y - y.mean()), *[y.std()] * 8, *[0] * 10]), [1] * 20 + [0.5 * 20 / 8] * 8 + [4] * 10

    def oracle(columns, targets):
        return Ridge(0.2 * columns.shape[1], fit_intercept=False).fit(columns, targets, weight).predict(columns)

    first = 0.75 * oracle(rows[:, :3], targets)
    second = oracle(rows[:, 3 + per_layer : 3 + 4 * per_layer], np.append(0.25 * targets[:28], -first[28:]))
    np.testing.assert_allclose(x[:, : len(weights)] @ weights + bias, (first + second)[:20] + y.mean())


def test_copies_teach_the_fit_to_ignore_a_room_that_goes_with_the_ratings():
    rng = np.random.default_rng(0)
    skill, room = rng.normal(size=(2, 23))
    y = rng.normal(size=40)
    x = np.outer(y, skill) + np.outer(y + rng.normal(0, 0.3, 40), room) + rng.normal(0, 0.3, (40, 23))
    sample = sample_of(x, y, np.zeros((0, 23)), np.outer(rng.normal(size=40), room))
    (naive, _), (taught, _) = ridge.solutions(sample, [ridge.Setting(0, 1, 0, weight, 0.1) for weight in (0, 5)])
    assert abs(room @ taught) < 0.15 * abs(room @ naive) and skill @ taught > 0.8


def test_the_gain_undoes_the_penaltys_pull_up_to_its_limit():
    x = np.random.default_rng(0).normal(size=(60, 1)) * np.ones(23)
    sample = sample_of(x, y := 3 + x[:, 0], np.zeros((0, 23)), np.zeros((0, 23)))
    setting = ridge.Setting(0, 1, 0, 0, penalty=60)  # as many as there are songs, which halves the slope
    for max_gain, slope in ((1, 0.5), (1.4, 0.7), (5, 1.1)):  # a fold has fewer songs, and so a lower slope to undo
        _, weights, bias, _ = ridge.fit(sample, [setting], max_gain)
        assert weights.sum() == pytest.approx(slope, abs=0.04) and (x @ weights + bias).mean() == pytest.approx(
            y.mean()
        )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_nested_cross_validation_is_blind_to_a_singers_own_ratings(keys, corpus, whisper, device):
    lines = [line.split(",") for line in (corpus / "ratings.csv").read_text().splitlines()[1:25]]

    def run(first_singers_score):
        Path("data").mkdir(exist_ok=True)
        rows = [
            f"{corpus / path},{first_singers_score if i < 2 else s},{path[:-6]}\n"
            for i, (path, _, s) in enumerate(lines)
        ]
        Path("data/ratings.csv").write_text("path,score,singer\n" + "".join(rows))
        folder, results = train("tgcritic_fewshot", own)
        return (
            folder,
            results,
            [row["score"] for row in csv.DictReader((folder / "predictions.csv").read_text().splitlines())],
        )

    own = {
        "cache_folder": keys["cache_folder"],
        "data_folder": "data",
        "speech_encoder": str(whisper[0]),
        "device": device,
    }
    own |= {"augmented_copies": 1, "depths": [0, 1, 6], "score_thresholds": [2.2, 3.8]}
    (folder, results, scores), (_, _, scrambled) = run(lines[0][2]), run(1)
    assert scores[:2] == scrambled[:2] and scores[2:] != scrambled[2:]
    assert results["test"]["recordings"] == 24 and results["test"]["pearson"] > 0.6

    own = {key: own[key] for key in ("cache_folder", "data_folder", "device")}
    with pytest.raises(InputError, match="has learnt from"):
        make_recipe("tgcritic_fewshot", own | {"pretrained": folder, "number_of_epochs": 0})
    Path("data/ratings.csv").write_text(f"path,score\n{corpus}/audio/singer0000_1.wav,4\n")
    tested, _ = train("tgcritic_fewshot", own | {"pretrained": folder, "number_of_epochs": 0})
    critic, row = Critic.load(folder), (tested / "predictions.csv").read_text().splitlines()[1].split(",")
    assert critic(row[0]).score == pytest.approx(float(row[2]), abs=1e-3) and len(critic(row[0]).curve) > 1
    assert critic.norms == Critic.load(tested).norms and 0 <= critic(row[0]).reasons.tone.percentile <= 100
    assert f"speech encoder {whisper[0].name}" in (tested / "model/README.md").read_text()
    with pytest.raises(TooLittleSinging):
        critic(np.zeros(160_000), 16000)
