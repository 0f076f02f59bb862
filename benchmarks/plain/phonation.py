"""Plain P-Net, AP-Net and Smoothing-CRNN. To detect: python -m plain.phonation DEVICE LAYOUT.pt AUDIO..."""

import itertools
import sys
import warnings
from pathlib import Path

import librosa
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

WIDTHS = (256, 256, 256, 128, 128, 128)
ENSEMBLE = (0.25, 0.25, 0.25, 0.25, 0)


def normed(conv):
    return nn.Sequential(conv, nn.BatchNorm1d(conv.out_channels), nn.ReLU())


def block(inputs, outputs):
    return nn.Sequential(*(normed(nn.Conv1d(n, outputs, 5, padding=2)) for n in (inputs, outputs)))


class PlainPNet(nn.Module):
    """The released layout."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleList(block(a, b) for a, b in zip((384, *WIDTHS), WIDTHS, strict=False))
        self.decoder = nn.ModuleList(block(128 + skip, 128) for skip in WIDTHS[:-1])
        self.lstms = nn.ModuleList(nn.LSTM(128, 128, batch_first=True, bidirectional=True) for _ in range(2))
        self.linears = nn.ModuleList(nn.Linear(256, 128) for _ in range(2))
        self.heads = nn.ModuleList(nn.Conv1d(128, 4, 1) for _ in range(5))

    def encode(self, features):
        skips = [self.encoder[0](features.transpose(1, 2))]
        for layer in self.encoder[1:]:
            skips.append(layer(F.max_pool1d(skips[-1], 2)))
        return skips

    def decode(self, skips):
        x, logits = skips[-1], 0
        for k in reversed(range(5)):
            x = self.decoder[k](torch.cat([F.interpolate(x, skips[k].shape[-1], mode="linear"), skips[k]], dim=1))
            y = x.transpose(1, 2)
            for lstm, linear in zip(self.lstms, self.linears, strict=True):
                y = linear(lstm(y)[0])
            scores = self.heads[k]((y.relu() if k else y).transpose(1, 2))
            logits = logits + ENSEMBLE[k] * F.interpolate(scores, skips[0].shape[-1], mode="linear")
        return logits

    def forward(self, features):
        """(batch, frames, 384) → logits (batch, 4, frames)."""
        return self.decode(self.encode(features))


class PaperPNet(PlainPNet):
    """The paper's layout, as in pnet.yaml: transposed convolutions, an RNN in each block, probabilities mixed."""

    def __init__(self):
        super().__init__()
        self.ups = nn.ModuleList(normed(nn.ConvTranspose1d(128, 128, 5, 2, 2, 1)) for _ in range(5))
        self.decoder = nn.ModuleList(normed(nn.Conv1d(128 + skip, 128, 5, padding=2)) for skip in WIDTHS[:-1])
        self.lstms = nn.ModuleList(nn.LSTM(128, 128, batch_first=True, bidirectional=True) for _ in range(5))
        self.linears = nn.ModuleList(nn.Linear(256, 128) for _ in range(5))

    def decode(self, skips):
        x, probabilities = skips[-1], 0
        for k in reversed(range(5)):
            x = self.decoder[k](torch.cat([F.pad(self.ups[k](x), (0, skips[k].shape[-1] % 2)), skips[k]], dim=1))
            x = x + self.linears[k](self.lstms[k](x.transpose(1, 2))[0]).transpose(1, 2)
            scale = self.heads[k](x).float().softmax(dim=1)
            probabilities = probabilities + F.interpolate(scale, skips[0].shape[-1], mode="linear") / 5
        return probabilities.clamp(min=1e-7).log()


class PlainCRNN(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [384, *[256] * 3, *[128] * 8]
        self.blocks = nn.ModuleList(block(a, b) for a, b in itertools.pairwise(widths))
        self.lstms = nn.ModuleList(nn.LSTM(128, 128, batch_first=True, bidirectional=True) for _ in range(5))
        self.linears, self.head = nn.ModuleList(nn.Linear(256, 128) for _ in range(5)), nn.Linear(128, 4)

    def forward(self, features):
        x = features.transpose(1, 2)
        for layer in self.blocks:
            y = layer(x)
            x = x + y if x.shape == y.shape else y
        x = x.transpose(1, 2)
        for lstm, linear in zip(self.lstms, self.linears, strict=True):
            x = x + linear(lstm(x)[0])
        return self.head(x).transpose(1, 2)


NETWORKS = {"pnet": PaperPNet, "pnet_released": PlainPNet, "smoothing_crnn": PlainCRNN}


def mixed(device, precision):
    """For the baseline at singlab's precision: the one line that its author would add."""
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(torch.device(device).type, dtype, enabled=precision != "fp32")


def features_of(path):
    samples, rate = librosa.load(path, sr=48_000)
    power = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=2048, win_length=1200, hop_length=480)
    mels = librosa.power_to_db(power)
    return np.concatenate([mels, *(librosa.feature.delta(mels, width=5, order=n) for n in (1, 2))]).T


def batches(examples, size, device):
    for batch in torch.randperm(len(examples)).split(size):
        features = pad_sequence([examples[i][0] for i in batch], batch_first=True)
        targets = pad_sequence([examples[i][1] for i in batch], batch_first=True, padding_value=-100)
        yield features.to(device), targets.to(device)


def detection_loss(logits, targets):
    log = logits.float().log_softmax(dim=1)
    return F.nll_loss(log, targets) + 0.15 * (log[..., 1:] - log[..., :-1].detach()).square().clamp(max=16).mean()


def descend(loss, optimizer):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def epochs(model, examples, batch_size, device, precision):
    """Trains on (features, targets) pairs for ever, and yields after each epoch."""
    optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-4)
    while True:
        for features, targets in batches(examples, batch_size, device):
            with mixed(device, precision):
                logits = model(features)
            descend(detection_loss(logits, targets), optimizer)
        yield


def adversarial_epochs(model, source, target, batch_size, device, precision):
    """The discriminator sees as many frames, and takes as many steps, as singlab's."""
    model.to(device).requires_grad_(False).encoder.requires_grad_(True)
    judges = nn.ModuleList(
        nn.Sequential(nn.Linear(n, 64), nn.LeakyReLU(0.2), nn.Linear(64, 1)) for n in (*WIDTHS[:3], 4)
    )
    ours, theirs = torch.optim.Adam(model.encoder.parameters(), 2e-4), torch.optim.Adam(judges.to(device).parameters())
    unlabelled = (x for _ in itertools.count() for x, _ in batches(target, batch_size, device))

    def look(features):
        with mixed(device, precision):
            logits = model.decode(skips := model.encode(features))
        views = [x.transpose(1, 2).flatten(0, 1) for x in (*skips[:3], logits.softmax(dim=1))]
        return [x[torch.randint(len(x), [1024])].float() for x in views], logits

    def singer_loss(views, sign):
        return sum(F.softplus(sign * judge(x)).mean() for judge, x in zip(judges, views, strict=True))

    while True:
        for features, targets in batches(source, batch_size, device):
            (own, logits), (other, _) = look(features), look(next(unlabelled))
            for _ in range(3):
                descend(
                    singer_loss([x.detach() for x in own], -1) + singer_loss([x.detach() for x in other], 1), theirs
                )
            descend(singer_loss(other, -1) + detection_loss(logits, targets), ours)
        yield


def events(classes):
    found, start = [], 0
    for label, run in itertools.groupby(classes.tolist()):
        end = start + len(list(run))
        if label > 0 and end - start >= 5:
            found.append({"filename": "", "onset": start / 100, "offset": end / 100, "event_label": str(label)})
        start = end
    return found


def score_events(pairs):
    warnings.filterwarnings("ignore", "pkg_resources")
    from sed_eval.sound_event import EventBasedMetrics

    metrics = EventBasedMetrics(["1", "2", "3"], t_collar=0.1, percentage_of_length=0.0)
    for reference, estimate in pairs:
        metrics.evaluate(reference, estimate)
    return metrics.results_overall_metrics()


@torch.no_grad()
def validations(model, examples, batch_size, device):
    model.to(device).eval()
    while True:
        rows = [
            pair for x, y in batches(examples, batch_size, device) for pair in zip(y, model(x).argmax(1), strict=True)
        ]
        yield score_events((events(true), events(found[true >= 0])) for true, found in rows)


if __name__ == "__main__":
    device, weights, *paths = sys.argv[1:]
    network = NETWORKS[Path(weights).stem]().to(device).eval()
    network.load_state_dict(torch.load(weights))
    for path in paths:
        with torch.no_grad():
            classes = network(torch.from_numpy(features_of(path))[None].to(device))[0].argmax(dim=0)
        for event in events(classes):
            print(path, event["onset"], event["offset"], event["event_label"], sep=",")
