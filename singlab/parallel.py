"""One job over many items, on all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """Results in order. Threads suffice: decoding, NumPy and torch all release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(cores(), 16))
    try:
        return list(tqdm(pool.map(job, items), title, len(items), leave=False, disable=None, delay=1))
    finally:
        pool.shutdown(cancel_futures=True)
