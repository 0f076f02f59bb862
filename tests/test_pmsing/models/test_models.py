import json
import math
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT

from pmsing.losses import DetectionLoss, cross_entropy, smoothing_loss
from pmsing.models import FrameDecoder, LogMel, PhonationModel, PNet
from singlab.errors import InputError
from singlab.io.audio import Audio
from singlab.segments import Segment, to_frames
from singlab.sequences import BiRNN, Padding
from singlab.training.settings import load_settings

LAYOUTS = [
    {},
    {"upsampling": "linear", "rnn_placement": "shared", "ensemble": "logits", "ensemble_weights": [1, 1, 0]},
    {"rnn": "gru", "skip_connections": False, "ensemble_weights": [0, 1, 1]},
    {"rnn": "none", "kernel_size": 3},
]


def small_model(**layout):
    torch.manual_seed(0)
    network = PNet(24, depth=3, encoder_widths=[8], decoder_width=8, rnn_size=4, **layout)
    return PhonationModel(LogMel(16000, 512, 8, f_max=8000), network, FrameDecoder())


def test_released_layout_has_its_parameters_and_equals_stock_layers():
    sys.path.insert(0, str(ROOT / "benchmarks"))
    from plain.phonation import PlainPNet

    ours, plain = load_settings("pnet_released").build()["network"].eval(), PlainPNet().eval()
    assert sum(p.numel() for p in ours.parameters()) == sum(p.numel() for p in plain.parameters()) == 4_785_428
    with torch.no_grad():
        for name, other in (("encoder", "encoder"), ("blocks", "decoder"), ("heads", "heads")):
            for a, b in zip(getattr(ours, name).parameters(), getattr(plain, other).parameters(), strict=True):
                b.copy_(a.mul_(2).view_as(b))
        for i, lstm in enumerate(plain.lstms):
            rnn = ours.shared_rnn
            for a, b in zip([*rnn.ahead[i].parameters(), *rnn.back[i].parameters()], lstm.parameters(), strict=True):
                b.copy_(a)
            plain.linears[i].load_state_dict(rnn.project[i].state_dict())
        x = torch.randn(2, 96, 384)
        expected = plain(x).softmax(dim=1).transpose(1, 2)
        torch.testing.assert_close(ours(x, Padding.of(x, torch.tensor([96, 96]))), expected)
    assert expected.std(dim=1).min() > 1e-3


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_result_does_not_depend_on_its_batch(layout):
    model, lengths = small_model(**layout).eval(), torch.tensor([1, 7, 16, 33, 48, 50])
    features = torch.randn(6, 50, 24)  # the padding holds noise
    with torch.no_grad():
        together = model(features, lengths)
        for i, length in enumerate(lengths):
            alone = model(features[i : i + 1, :length], lengths[i : i + 1])
            torch.testing.assert_close(together[i, :length], alone[0], atol=1e-6, rtol=0)
    torch.testing.assert_close(together[-1].sum(dim=-1), torch.ones(50))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_padding_reaches_neither_gradients_nor_batch_norm(layout):
    features, lengths = torch.randn(2, 96, 24), torch.tensor([21, 40])
    targets = torch.randint(4, (2, 96)).masked_fill(torch.arange(96) >= lengths[:, None], -100)
    outcomes = []
    for frames in (40, 96):
        model = small_model(**layout).train()
        DetectionLoss()(model(features[:, :frames], lengths), targets[:, :frames]).mean().backward()
        outcomes.append([[p.grad for p in model.parameters() if p.grad is not None], model.state_dict()])
    torch.testing.assert_close(*outcomes, atol=2e-5, rtol=1e-3)


def test_rnn_equals_packed_sequences_with_its_gradient():
    ours, stock = BiRNN("lstm", 3, 4, 1), torch.nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    for a, b in zip([*ours.ahead.parameters(), *ours.back.parameters()], stock.parameters(), strict=True):
        b.data.copy_(a)
    x, lengths = torch.randn(2, 9, 3, requires_grad=True), torch.tensor([9, 5])
    padding = Padding.of(x, lengths)
    packed = stock(torch.nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True))[0]
    expected = padding.zero(ours.project[0](torch.nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0]))
    torch.testing.assert_close(found := ours(x, padding), expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (found, expected)))


def test_features_equal_speechbrains_fbank():
    from speechbrain.lobes.features import Fbank

    fbank = Fbank(deltas=True, sample_rate=48000, n_fft=2048, n_mels=128, f_max=16000)
    fbank.compute_fbanks.top_db = math.inf
    waveform = torch.randn(48000) * torch.linspace(0.001, 0.3, 48000)
    expected = fbank(waveform[None, 240:])[0]  # our frames lie half a hop later
    torch.testing.assert_close(LogMel()(waveform)[6:-6], expected[6:-6], atol=0.02, rtol=0)


def test_streamed_features_equal_the_whole():
    model, samples = small_model(), np.random.default_rng(0).normal(size=16000 * 90 + 77).astype(np.float32)
    streamed = np.concatenate(list(model.feature_blocks(Audio(samples, 16000))))
    np.testing.assert_allclose(streamed, model.frontend(torch.from_numpy(samples)), atol=1e-4)


def test_losses_against_torch_and_by_hand():
    probabilities, targets = torch.rand(1, 6, 4).softmax(dim=-1), torch.tensor([[0, 1, 3, 2, -100, -100]])
    real, hot = probabilities[0, :4], torch.eye(4)[targets[0, :4]]
    binary = torch.nn.functional.binary_cross_entropy(real, hot, reduction="sum") / 4
    torch.testing.assert_close(cross_entropy(probabilities, targets)[0], binary)
    categorical = torch.nn.functional.nll_loss(real.log(), targets[0, :4])
    torch.testing.assert_close(cross_entropy(probabilities, targets, binary=False)[0], categorical)

    steps = torch.tensor([[[0.0, 0, -1, -1], [0, -1, -3, -11], [-9, -9, -9, -9]]], requires_grad=True)
    loss = smoothing_loss(steps.exp(), torch.tensor([[1, 1, -100]]), tau=16)
    assert loss.item() == pytest.approx((0 + 1 + 4 + 16) / 4)
    loss.backward()
    assert not steps.grad[0, 0].any()  # the previous frame is held fixed
    assert smoothing_loss(steps.exp(), torch.tensor([[-100, 1, -100]]), tau=16) == 0  # no step out of an ignored frame
    whole = DetectionLoss(smoothing_weight=0.5, tau=0.1)(probabilities, targets)
    torch.testing.assert_close(whole, binary + 0.5 * smoothing_loss(probabilities, targets, 0.1))
    assert DetectionLoss()(torch.eye(4)[None], torch.tensor([[3, 2, 1, 0]])).isfinite().all()


def test_decoding_inverts_frame_labels_and_drops_short_runs():
    segments = [Segment(0.1, 0.15, "breathy"), Segment(0.15, 0.19, "neutral"), Segment(0.3, 0.495, "pressed")]
    frames = to_frames([*segments[:2], Segment(0.3, 0.5, "pressed")], PhonationModel.labels, 50, 0.01)
    found = FrameDecoder(min_frames=5)(np.eye(4)[frames], 0.01, 0.495)
    assert [Segment(s.onset, s.offset, s.label) for s in found] == [segments[0], segments[2]]
    frames[40] = 1
    assert FrameDecoder(smoothing_frames=5)(np.eye(4)[frames], 0.01, 0.5)[-1].duration == pytest.approx(0.2)


def test_model_folder_round_trip_and_faults(tmp_path):
    model, folder = small_model(rnn="gru").eval(), tmp_path / "model"
    model.frontend.fit([torch.randn(50, 24) * 3 + 1])
    model.save(folder, {"corpus": "synthetic"})
    loaded, inputs = PhonationModel.load(folder), (torch.randn(1, 20, 24), torch.tensor([20]))
    assert torch.equal(loaded(*inputs), model(*inputs))
    assert "pmsing" not in (text := (folder / "config.json").read_text())
    for change, cause in [
        ({"format_version": 99}, "newer singlab"),
        ({"network": {"name": "os.system", "arguments": {}}}, "--import"),
        ({"network": {"name": "pnet", "arguments": {"input_size": 24, "depth": 1}}}, "not the weights"),
        ({"task": "quality"}, "not a phonation model"),
    ]:
        (folder / "config.json").write_text(json.dumps(json.loads(text) | change))
        with pytest.raises(InputError, match=cause):
            PhonationModel.load(folder)
