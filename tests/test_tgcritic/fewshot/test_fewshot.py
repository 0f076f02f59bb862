import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_recipe, tone, train
from sklearn.linear_model import Ridge

from singlab.analysis.pitch import PitchTracker
from singlab.analysis.whisper import WhisperEncoder
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.voice.bending import bend
from tgcritic import Critic, TooLittleSinging
from tgcritic.fewshot import ridge
from tgcritic.fewshot.degradation import ranking_pair
from tgcritic.models.fewshot import TUNING, tuning_measures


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


def test_the_fit_is_weighted_ridge_regression():
    rng = np.random.default_rng(0)
    x, y, pairs = rng.normal(3, 2, (20, 45)), rng.normal(2, 1, 20), rng.normal(size=(8, 45))
    weights, bias = next(ridge.solutions(ridge.Sample(x, y, y, pairs, y[:8]), [ridge.Setting(35, 0.3, 0.5, 0.2)]))
    scale = np.sqrt(np.repeat([0.3 / TUNING, 1 / 30], [TUNING, 30])) / x.std(axis=0)[:35]
    rows, targets = np.concatenate([x - x.mean(axis=0), pairs])[:, :35] * scale, [*(y - y.mean()), *[y.std()] * 8]
    oracle = Ridge(0.2, fit_intercept=False).fit(rows, targets, [1] * 20 + [0.5 * 20 / 8] * 8)
    np.testing.assert_allclose(x[:, :35] @ weights + bias, oracle.predict(rows[:20]) + y.mean())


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
    own |= {"depths": [0, 1, 6], "score_thresholds": [2.2, 3.8]}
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
    with pytest.raises(TooLittleSinging):
        critic(np.zeros(160_000), 16000)
