import itertools
import runpy

import numpy as np
import pytest
import torch
from helpers import ROOT, make_recipe, tone, train, weights

from pmsing import Detector
from pmsing.augmentation import Augmentation
from pmsing.models import LiteNet, PhonationModel, ViterbiDecoder, VoiceSource
from singlab.analysis.pitch import PitchTracker
from singlab.io.audio import Audio
from singlab.segments import best_path
from singlab.training.batching import LengthBuckets


@pytest.fixture(scope="module")
def voices(cache_folder):
    """The run of a small model for strangers."""
    own = {"voices": 100, "copies": 1, "number_of_epochs": 10, "batch_size": 8, "lr_decay": 0.9, "device": "cpu"}
    own |= {"cache_folder": cache_folder, "output_folder": cache_folder.parent / "voices"}
    return train("pnet_voices", own, reuse=True)[0]


def test_viterbi_finds_the_best_of_all_paths():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores, costs = rng.normal(size=(5, 3)), rng.random((3, 3))
        paths = np.array(list(itertools.product(range(3), repeat=5)))
        totals = scores[np.arange(5), paths].sum(axis=1) - costs[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        assert best_path(scores, costs).tolist() == paths[totals.argmax()].tolist()


def test_the_decoder_bridges_a_flicker_and_keeps_singing_whose_mode_is_unsure():
    rest, breathy, unsure = [0.97, 0.01, 0.01, 0.01], [0.01, 0.9, 0.08, 0.01], [0.37, 0.1, 0.2, 0.33]
    rows = [rest] * 5 + [breathy] * 20 + [[0.01, 0.3, 0.68, 0.01]] * 4 + [breathy] * 21 + [rest] * 5 + [unsure] * 20
    found = ViterbiDecoder()(np.array(rows), 0.02, 1.49)
    assert [(s.onset, s.offset, s.label) for s in found] == [(0.1, 1, "breathy"), (1.1, 1.49, "pressed")]


def test_the_features_read_harmonics_at_any_gain_and_in_any_chunks(monkeypatch):
    frontend, samples = VoiceSource(), tone(5) * np.linspace(0.1, 1, 80000, dtype=np.float32) ** 2
    samples += tone(5, hz=440) * np.linspace(0.1, 1, 80000, dtype=np.float32) ** 2 / 10**0.5
    whole = frontend(torch.from_numpy(samples))
    first, second = whole[100, 33], whole[100, 35]
    assert first - second == pytest.approx(10, abs=0.3) and 2 ** whole[100, 57] == pytest.approx(220, abs=0.5)
    torch.testing.assert_close(frontend(torch.from_numpy(samples / 30)), whole, atol=0.05, rtol=0)
    monkeypatch.setattr("pmsing.models.model.FEATURE_CHUNK", 37)
    blocks = PhonationModel(frontend, LiteNet(frontend.size), None).feature_blocks(Audio(samples, 16000))
    np.testing.assert_allclose(np.concatenate(list(blocks)), whole, atol=0.01)


def test_a_result_does_not_depend_on_the_batch():
    model = PhonationModel(frontend := VoiceSource(), LiteNet(frontend.size), None).eval()
    features = torch.randn(2, 50, model.frontend.size).index_fill(2, torch.tensor(-1), 0)
    with torch.no_grad():
        together, alone = (
            model(features, torch.tensor([50, 21])),
            model(features[1:, :21], torch.tensor([21])),
        )
    torch.testing.assert_close(together[1, :21], alone[0])


def test_augmentation_moves_the_pitch_and_the_labels_together(lite):
    changed = Augmentation()(tone(1), 16000, 1.5, np.random.default_rng(0))
    assert len(changed) == 10667 and np.nanmedian(PitchTracker().contour(Audio(changed, 16000))) == pytest.approx(
        64, abs=0.1
    )
    (recipe := make_recipe("pnet_lite", lite)).prepare()
    copies = [copy for own in recipe.variants.values() for copy in own[1:]]
    assert {copy.utterance.id for copy in copies} == {u.id for u in recipe.dataset.part("train")}
    assert np.mean([np.mean((copy.features()[:, 56] > 0.5) == (copy.targets() > 0)) for copy in copies]) > 0.9


def test_variants_take_turns():
    sampler, seen = LengthBuckets([5, 6, 7] * 4, 3, seed=1, variants=3), []
    for epoch in range(3):
        sampler.set_epoch(epoch)
        seen.append(sorted(sum(sampler, [])))
    assert all([i // 3 for i in epoch] == [0, 1, 2, 3] for epoch in seen) and sorted(sum(seen, [])) == list(range(12))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_lite_learns_and_adapts_without_the_targets_labels(lite, device, monkeypatch):
    folder, results = train("pnet_lite", lite | {"synthetic_size": 0.3, "number_of_epochs": 8, "device": device})
    assert results["test"]["f_score"] > 0.7
    own = {
        "pretrained": folder,
        "cache_folder": lite["cache_folder"],
        "target_singer": "VF",
        "steps": 3,
        "device": device,
    }
    recipe = make_recipe("adapt", own)
    assert recipe.unlabelled and not any(utterance.segments for utterance in recipe.unlabelled)
    # Whether a small model hears enough of each mode is a matter of rounding, so the guard is tested on its own.
    monkeypatch.setattr("pmsing.normalisation.LEAST_SECONDS", 0)
    monkeypatch.setattr("pmsing.normalisation.LEAST_SHARE", 0)
    monkeypatch.setattr("pmsing.normalisation.WHOLE_SPAN", 0)
    adapted, results = train("adapt", own | {"shift": False})
    assert results["adapted"] and weights(adapted) != weights(folder)
    monkeypatch.setattr("pmsing.normalisation.WHOLE_SPAN", 2)
    kept, results = train("adapt", own | {"only_mode": "pressed", "shift": False})
    assert results["gain"] == 0 and weights(kept) == weights(folder)


def test_a_model_for_strangers_hears_no_singing_in_a_quiet_room(voices):
    detector, hiss = Detector.load(voices), np.random.default_rng(0).normal(0, 1e-3, 160_000)
    assert detector(np.zeros(16000), 16000) == detector(hiss, 16000) == detector(hiss[:20], 16000) == []


def test_it_tells_real_singing_from_rest_at_any_gain(voices, shared):
    measure, song = runpy.run_path(ROOT / "benchmarks/real_song.py")["measure"], shared / "data/vocadito/vocadito_1"
    singing, louder, quieter = measure(voices, f"{song}.wav", f"{song}_notesA1.csv").values()
    assert singing > 0.9 and louder > 0.98 and quieter > 0.95


def test_its_recipe_never_lets_a_singer_choose_or_train_their_own_model(lite, shared, monkeypatch):
    own = {"cache_folder": lite["cache_folder"], "data_folder": shared / "data/vocalset", "voices": 20, "copies": 1}
    own |= {"number_of_epochs": 1, "tuning_epochs": 1, "tuning_lrs": [0, 0.001], "replayed": 2, "dilations": [1]}
    monkeypatch.setattr("pmsing.data.splicing.TRAIN_REUSE", 1)
    recipe = make_recipe("pnet_voices", own | {"cache_folder": "cache"})
    taught, tuned, guesses = {}, recipe._tuned, recipe._guesses

    def record(run, singers, lr):
        taught[id(model := tuned(run, singers, lr))] = singers if lr else set()
        return model

    def unheard(model, clips):
        assert not {clip.singer for clip in clips} & taught.get(id(model), set())
        return guesses(model, clips)

    recipe._tuned, recipe._guesses = record, unheard
    with (run := recipe.plan()).claim():
        results = recipe.execute(run)
    assert results["clips"]["clips"] == 72 and len(results["clips"]["by_singer"]) == 4 and len(taught) > 6
