"""One job over many items, on all cores."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_results(job: Callable[[Item], Result], items: Iterable[Item], most: int = 16) -> Iterator[Result]:
    """Results in order. Threads suffice: decoding, NumPy and torch all release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(cores(), most))
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """All the results, under a progress bar."""
    return list(tqdm(parallel_results(job, items), title, len(items), leave=False, disable=None, delay=1))
