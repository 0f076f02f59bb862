"""One job over many items, on all cores."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")
MOST_WORKERS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_results(
    job: Callable[[Item], Result],
    items: Iterable[Item],
    most: int = MOST_WORKERS,
    start: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Results in order. Threads suffice: decoding, NumPy and torch all release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(cores(), most), initializer=start)
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)


def torch_results(job: Callable[[Item], Result], items: Sequence[Item], most: int = MOST_WORKERS) -> Iterator[Result]:
    """The same, with torch's threads divided among the jobs. That is a third faster than all of them on each layer."""
    import torch

    workers = min(torch.get_num_threads(), len(items), most)
    return map(job, items) if workers <= 1 else _dividing_threads(job, items, workers)


def _dividing_threads(job: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    import torch

    threads = torch.get_num_threads()

    def start() -> None:
        torch.get_num_threads()  # a thread's first call takes the process's count, and would undo the next line
        torch.set_num_threads(max(threads // workers, 1))

    try:
        yield from parallel_results(job, items, workers, start)
    finally:
        torch.set_num_threads(threads)


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """All the results, under a progress bar. It takes every core, even where torch is held to one thread."""
    workers = min(cores(), max(len(items), 1), MOST_WORKERS)
    results = _dividing_threads(job, items, workers) if "torch" in sys.modules else parallel_results(job, items)
    return list(tqdm(results, title, len(items), leave=False, disable=None, delay=1))
