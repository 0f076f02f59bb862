"""A stream of any length as overlapping chunks of bounded size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np


class Chunk(NamedTuple):
    """`data[start:end]` is this chunk's own part of the stream; the rest is context."""

    data: np.ndarray
    start: int
    end: int


def overlapping(blocks: Iterable[np.ndarray], size: int, context: int) -> Iterator[Chunk]:
    """Chunks whose own parts tile the stream, `size` long but for the last, with `context` on either side."""
    held: list[np.ndarray] = []
    count = start = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > start + size + context:
            data = np.concatenate(held) if len(held) > 1 else held[0]
            yield Chunk(data[: start + size + context], start, start + size)
            dropped = max(start + size - context, 0)
            held, count, start = [data[dropped:]], count - dropped, start + size - dropped
    if count > start:
        yield Chunk(np.concatenate(held), start, count)
