import http.server
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import tone

from singlab.activations import ELU
from singlab.analysis.voicing import Voicing, periodicity_and_level
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.training.settings import load_settings
from tgcritic.models import (
    CriticFrontend,
    CrossEncoder,
    CrossMel,
    TGCritic,
    TimbreStatistics,
    WindowDecoder,
    cross_weights,
)
from tgcritic.models.cross import timbregram


def voicing_of(samples, rate=16000):
    return CrossMel().voicing(periodicity_and_level(Audio(samples, rate)))


def test_cross_equals_keras_from_the_waveform(shared):
    oracle, mel, encoder = np.load(shared / "oracles/cross.npz"), CrossMel(11025, level_db=None), CrossEncoder().eval()
    cross_weights.load_keras(encoder, shared / "data/cross/cross_pretrained.h5")
    np.testing.assert_allclose(mel.log_mel(torch.tensor(oracle["waveform"]).float()), oracle["log_mel"], atol=1e-4)
    found = timbregram(mel, encoder, Audio(oracle["waveform"], 22050), Voicing(np.ones(222, bool), 0))
    np.testing.assert_allclose(found, oracle["embeddings"], atol=1e-4, rtol=0)


def test_a_download_is_checked_and_a_failure_says_where_to_look(tmp_path, monkeypatch):
    import hashlib

    (tmp_path / "cross.h5").write_bytes(b"weights")
    server = http.server.HTTPServer(("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(cross_weights, "URL", f"http://127.0.0.1:{server.server_port}/cross.h5")
    with pytest.raises(InputError, match="hash is wrong.*cross.h5.*--timbre_encoder"):
        cross_weights.fetch_cross(Path("cache"))
    monkeypatch.setattr(cross_weights, "SHA256", hashlib.sha256(b"weights").hexdigest())
    path = cross_weights.fetch_cross(Path("cache"))
    server.shutdown()
    server.server_close()
    assert cross_weights.fetch_cross(Path("cache")) == path  # no second download
    with pytest.raises(InputError, match="could not download"):
        cross_weights.fetch_cross(Path("elsewhere"))
    with pytest.raises(InputError, match="not CROSS's Keras file"):
        cross_weights.load_keras(CrossEncoder(), path)


def test_cqt_equals_librosa_across_chunks():
    import librosa

    t = np.arange(16000 * 40) / 16000
    phase = 2 * np.pi * np.cumsum(200 * 2 ** np.sin(t / 2)) / 16000
    samples = sum(0.1 / k * np.sin(k * phase) for k in range(1, 6)).astype(np.float32)
    expected = np.abs(librosa.cqt(samples, sr=16000, hop_length=512, fmin=82.41, n_bins=96, bins_per_octave=24)).T
    found = np.concatenate(list(CriticFrontend().cqt_blocks(Audio(samples, 16000))))
    assert np.linalg.norm(found - expected[: len(found)]) < 0.02 * np.linalg.norm(expected) and len(found) == 1250


def test_voicing_finds_tones_and_not_noise_at_any_gain():
    noise = np.random.default_rng(0).normal(0, 0.05, 32000).astype(np.float32)
    samples = np.concatenate([noise, tone(1, hz=90), noise[:2400], tone(0.85, hz=900), np.cumsum(noise) / 50])
    for gain in (1, 0.01):
        voicing = voicing_of(samples * gain)
        np.testing.assert_allclose(voicing.share(np.array([0, 2.05, 4.1]), 1.9), [0, 1, 0], atol=0.03)
        assert voicing.level_db == pytest.approx(20 * np.log10(0.2 * gain / 2**0.5), abs=1)


def test_the_70_percent_rule_and_a_long_timbregram():
    mel, encoder = CrossMel(), CrossEncoder().eval()
    samples = np.concatenate([tone(70.5, 22050) * np.linspace(0.2, 1, 1554525), np.zeros(22050 * 5), tone(4, 22050)])
    voicing = voicing_of(samples, 22050)
    found = timbregram(mel, encoder, Audio(samples, 22050), voicing)
    whole = mel.log_mel(torch.tensor(samples * 10 ** ((-23 - voicing.level_db) / 20)).float())
    seconds = [*range(69), 75, 76]  # the others' windows are more than 30% silence
    with torch.no_grad():
        np.testing.assert_allclose(found, encoder(torch.stack([whole[43 * s :][:129] for s in seconds])), atol=1e-5)


def test_timbre_vector_and_song_score_by_hand():
    np.testing.assert_allclose(TimbreStatistics()(np.array([[1.0, 3], [5, 3]])), [0.5, 0.5, 0.25, 0])
    decoder = WindowDecoder(frames=100, hop=100)
    starts = decoder.starts(Voicing(np.arange(300) // 100 != 1, 0))
    assessment = decoder(np.array([[0.8, 0.2, 0], [0.2, 0.4, 0.4]]), starts, 9.5)
    assert (assessment.label, assessment.likeliest, assessment.score) == ("M", "A", 0.65)
    assert assessment.curve == [(0, 3.2, 0.9), (6.4, 9.5, 0.4)]


@pytest.mark.parametrize("branch", ["high_resolution", "simple"])
def test_the_full_size_has_the_papers_parameters_and_learns(branch):
    network = load_settings("tgcritic", {"branch": branch}).build()["network"]
    count = sum(p.numel() for p in network.parameters())
    assert count == 823_987 if branch == "high_resolution" else abs(count / 823_987 - 1) < 0.05
    inputs, labels, losses = (torch.randn(3, 32, 96), torch.randn(3, 512)), torch.arange(3), []
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    for _ in range(4):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.cross_entropy(network(*inputs), labels))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] and all(p.grad.any() for p in network.parameters())


def test_a_window_does_not_depend_on_its_batch():
    network, cqt, timbre = TGCritic(widths=[4, 4], convs=1).eval(), torch.randn(3, 16, 96), torch.randn(3, 512)
    torch.testing.assert_close(network(cqt, timbre)[1:2], network(cqt[1:2], timbre[1:2]))


def test_the_quick_yaml_is_the_quick_option():
    assert load_settings("tgcritic", quick=True).values == load_settings("tgcritic_quick").values


def test_elu_equals_torchs():
    x = torch.linspace(-20, 20, 4001, requires_grad=True)
    ours, stock = ELU()(x), torch.nn.functional.elu(x)
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), x) for y in (ours, stock)))


@pytest.mark.parametrize(("f_min", "bins", "per_octave"), [(82.41, 96, 24), (110, 53, 12)])
def test_the_cqt_equals_nnaudios(f_min, bins, per_octave):
    from nnAudio.features.cqt import CQT1992v2

    from tgcritic.models.cqt import CQT

    noise = torch.randn(20_000, generator=torch.Generator().manual_seed(0))
    theirs = CQT1992v2(16000, 512, f_min, None, bins, per_octave, pad_mode="constant", verbose=False)(noise)[0].T
    torch.testing.assert_close(CQT(16000, 512, f_min, bins, per_octave)(noise), theirs, atol=1e-4, rtol=0)


def test_the_network_equals_the_benchmarks_stock_layers(monkeypatch):
    from helpers import ROOT

    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from plain.quality import PlainCritic

    ours, plain, cqt, timbre = TGCritic(), PlainCritic(), torch.randn(2, 16, 96), torch.randn(2, 512)
    pairs = list(zip(ours.parameters(), plain.parameters(), strict=True))
    for own, other in pairs:
        other.data = own.data.add_(0.01 * torch.randn_like(own))
    found, expected = ours(cqt, timbre), plain(cqt, timbre)
    (found.sum() + expected.sum()).backward()
    torch.testing.assert_close(
        [found, *(a.grad for a, _ in pairs)], [expected, *(b.grad for _, b in pairs)], atol=1e-3, rtol=1e-3
    )


def test_jobs_share_torchs_threads_and_give_them_back():
    from singlab.parallel import parallel_map, torch_results

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert list(torch_results(lambda i: (i, torch.get_num_threads()), range(3))) == [(0, 1), (1, 1), (2, 1)]
        assert parallel_map(lambda _: torch.get_num_threads(), [0], "") == [torch.get_num_threads()] == [2]
    finally:
        torch.set_num_threads(before)
