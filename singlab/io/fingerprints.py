"""Knowing a recording by its samples, whatever its name, format, rate, bit depth or gain.

A fingerprint is the signs of 256 random projections of the waveform (Charikar 2002). Copies agree in nearly all of
them. Two takes of one note agree in half, as any two recordings do, because their waveforms are out of step.
Model folders store fingerprints, so nothing here may change them.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from singlab.io.audio import Audio

RATE = 4000  # every format keeps the sound below half of this
BITS = 256
MOST_DIFFERING = 15  # bits, which is a correlation of 0.98. Under BANDS, so that copies share a whole band.
BANDS = 16
SIGNS = np.unpackbits(np.frombuffer(hashlib.shake_128(b"singlab").digest(1 << 15), np.uint8)) * np.float32(2) - 1


def fingerprint(audio: Audio) -> str:
    """64 hexadecimal digits."""
    sums, position, last = np.zeros(BITS), 0, np.zeros(1, np.float32)
    for block in audio.blocks(RATE):
        index = np.arange(position, position + len(block))
        steps = np.diff(block, prepend=last)  # so that an offset, or a room's rumble, does not count
        sums += np.bincount(index % BITS, steps * SIGNS[index % len(SIGNS)], BITS)
        position, last = position + len(block), block[-1:]
    return np.packbits(sums > 0).tobytes().hex()


class Fingerprints:
    """A collection in which a recording's copy is found without a comparison with every member."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_band: dict[tuple[int, str], list[str]] = defaultdict(list)
        for member in dict.fromkeys(known):
            self._add(member)

    def copies(self, wanted: str) -> list[str]:
        """The members that are the same recording."""
        near = dict.fromkeys(member for band in _bands(wanted) for member in self._by_band.get(band, ()))
        return [member for member in near if (int(member, 16) ^ int(wanted, 16)).bit_count() <= MOST_DIFFERING]

    def original(self, wanted: str) -> str:
        """The first member that is the same recording. If there is none, `wanted` becomes that member."""
        if found := self.copies(wanted):
            return found[0]
        self._add(wanted)
        return wanted

    def _add(self, member: str) -> None:
        for band in _bands(member):
            self._by_band[band].append(member)


def _bands(member: str) -> Iterator[tuple[int, str]]:
    digits = BITS // 4 // BANDS
    return ((band, member[band * digits : (band + 1) * digits]) for band in range(BANDS))
