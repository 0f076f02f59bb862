"""The yardstick: P-Net as a competent researcher first writes it.

Stock torch layers in fp32, shuffled padded batches, features precomputed and held in memory.
"""

import time

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

WIDTHS = (256, 256, 256, 128, 128, 128)
ENSEMBLE = (0.25, 0.25, 0.25, 0.25, 0)


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, 5, padding=2),
        nn.BatchNorm1d(outputs),
        nn.ReLU(),
        nn.Conv1d(outputs, outputs, 5, padding=2),
        nn.BatchNorm1d(outputs),
        nn.ReLU(),
    )


class PlainPNet(nn.Module):
    """The released layout."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleList(block(a, b) for a, b in zip((384, *WIDTHS), WIDTHS, strict=False))
        self.decoder = nn.ModuleList(block(128 + skip, 128) for skip in WIDTHS[:-1])
        self.lstms = nn.ModuleList(nn.LSTM(128, 128, batch_first=True, bidirectional=True) for _ in range(2))
        self.linears = nn.ModuleList(nn.Linear(256, 128) for _ in range(2))
        self.heads = nn.ModuleList(nn.Conv1d(128, 4, 1) for _ in range(5))

    def forward(self, features):
        """(batch, frames, 384) → logits (batch, 4, frames)."""
        skips = [self.encoder[0](features.transpose(1, 2))]
        for layer in self.encoder[1:]:
            skips.append(layer(F.max_pool1d(skips[-1], 2)))
        x, logits = skips[-1], 0
        for k in reversed(range(5)):
            x = self.decoder[k](torch.cat([F.interpolate(x, skips[k].shape[-1], mode="linear"), skips[k]], dim=1))
            y = x.transpose(1, 2)
            for lstm, linear in zip(self.lstms, self.linears, strict=True):
                y = linear(lstm(y)[0])
            scores = self.heads[k]((y.relu() if k else y).transpose(1, 2))
            logits = logits + ENSEMBLE[k] * F.interpolate(scores, features.shape[1], mode="linear")
        return logits


def train(examples, epochs, device):
    """Seconds for each epoch over (features, targets) pairs."""
    torch.manual_seed(0)
    model = PlainPNet().to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    seconds = []
    for _ in range(epochs):
        started = time.perf_counter()
        for batch in torch.randperm(len(examples)).split(16):
            features = pad_sequence([examples[i][0] for i in batch], batch_first=True).to(device)
            targets = pad_sequence([examples[i][1] for i in batch], batch_first=True, padding_value=-100)
            log = model(features).log_softmax(dim=1)
            smoothing = (log[..., 1:] - log[..., :-1].detach()).square().clamp(max=16).mean()
            loss = F.nll_loss(log, targets.to(device)) + 0.15 * smoothing
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()
        seconds.append(time.perf_counter() - started)
    return seconds
