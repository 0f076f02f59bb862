"""Plain TG-Critic. To score: python -m plain.quality DEVICE PT AUDIO..."""

import itertools
import sys

import librosa
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from plain.phonation import descend, mixed

WIDTHS = (1, 16, 32, 64)


def convs(inputs, width):
    layers = [layer for n in (inputs, width, width) for layer in (nn.Conv2d(n, width, 3, padding=1), nn.ELU())]
    return nn.Sequential(*layers, nn.AvgPool2d((1, 2)))


def rescale(x, frames):
    if x.shape[2] == frames:
        return x
    return F.avg_pool2d(x, (x.shape[2] // frames, 1)) if x.shape[2] > frames else F.interpolate(x, (frames, x.shape[3]))


def fuse(layer, scales, frames):
    return F.elu(layer(torch.cat([rescale(x, frames) for x in scales], dim=1)))


class PlainCritic(nn.Module):
    def __init__(self):
        super().__init__()
        pairs = list(itertools.pairwise(WIDTHS))
        self.stages = nn.ModuleList(nn.ModuleList(convs(a, b) for _ in range(3)) for a, b in pairs)
        self.fusions = nn.ModuleList(nn.ModuleList(nn.Conv2d(3 * b, b, 1) for _ in range(3)) for _, b in pairs)
        self.last, self.temporal = nn.Conv2d(192, 64, 1), nn.Conv1d(768, 64, 5, padding=2)
        self.timbre = nn.Sequential(nn.Linear(512, 256), nn.ELU(), nn.Linear(256, 64), nn.ELU())
        self.head = nn.Sequential(nn.Linear(128, 64), nn.ELU(), nn.Linear(64, 3))

    def forward(self, cqt, timbre):
        lengths = [cqt.shape[1] >> k for k in range(3)]
        scales = [rescale(cqt[:, None], frames) for frames in lengths]
        for stage, fusions in zip(self.stages, self.fusions, strict=True):
            scales = [layer(x) for layer, x in zip(stage, scales, strict=True)]
            scales = [fuse(layer, scales, frames) for layer, frames in zip(fusions, lengths, strict=True)]
        x = F.elu(self.temporal(fuse(self.last, scales, lengths[0]).permute(0, 3, 1, 2).flatten(1, 2))).mean(dim=2)
        return self.head(torch.cat([x, self.timbre(timbre)], dim=1))


def cross():
    def layer(inputs, outputs, size):
        return [nn.Conv1d(inputs, outputs, size, padding="same"), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.2)]

    layers = [part for _ in range(4) for part in (*layer(128, 128, 3), nn.MaxPool1d(3))]
    return nn.Sequential(*layers, *layer(128, 256, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten()).eval()


@torch.no_grad()
def features_of(path, encoder, device):
    """The CQT and the timbre vector. Singing is whatever is loud enough."""
    samples, rate = librosa.load(path, sr=None)
    low, high = (librosa.resample(samples, orig_sr=rate, target_sr=new) for new in (16_000, 22_050))
    cqt = librosa.cqt(low, sr=16_000, hop_length=512, fmin=82.41, n_bins=96, bins_per_octave=24)
    mels = np.log10(1 + 10 * librosa.feature.melspectrogram(y=high, sr=22_050, n_fft=1024, hop_length=512, power=1))
    loud = librosa.amplitude_to_db(librosa.feature.rms(y=high)[0], ref=np.max) > -40
    windows = [mels[:, i : i + 129] for i in range(0, mels.shape[1] - 128, 43) if loud[i : i + 129].mean() >= 0.7]
    timbregram = encoder(torch.from_numpy(np.stack(windows or [mels[:, :129]])).to(device))
    timbregram = (timbregram - timbregram.min()) / (timbregram.max() - timbregram.min())
    timbre = torch.cat([timbregram.mean(dim=0), timbregram.var(dim=0, correction=0)])
    return torch.from_numpy(librosa.amplitude_to_db(np.abs(cqt)).T), timbre


def steps(model, songs, batch_size, device, precision):
    """Trains on (CQT, vector, label) triples for ever, and yields after each step."""
    optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-4)
    while True:
        cqts, vectors, labels = zip(*(songs[i] for i in torch.randint(len(songs), [batch_size])), strict=True)
        crops = [cqt[np.random.randint(len(cqt) - 255) :][:256] for cqt in cqts]
        inputs = torch.stack(crops).to(device), torch.stack(vectors).to(device), torch.tensor(labels, device=device)
        own = getattr(model, "training_loss", lambda x, vector, y: F.cross_entropy(model(x, vector), y))
        with mixed(device, precision):
            loss = own(*inputs)
        yield descend(loss, optimizer)


if __name__ == "__main__":
    device, weights, *paths = sys.argv[1:]
    network, encoder = networks = nn.ModuleList([PlainCritic(), cross()]).to(device).eval()
    networks.load_state_dict(torch.load(weights))
    for path in paths:
        cqt, timbre = features_of(path, encoder, device)
        spare = max(len(cqt) - 256, 0)
        starts = np.linspace(0, spare, -(-spare // 128) + 1).astype(int)
        windows = torch.stack([cqt[start : start + 256] for start in starts]).to(device)
        with torch.no_grad():
            logits = torch.cat([network(some, timbre.expand(len(some), -1)) for some in windows.split(32)])
        print(path, *logits.softmax(dim=1).mean(dim=0).tolist(), sep=",")
