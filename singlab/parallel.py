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


def parallel_results(
    job: Callable[[Item], Result], items: Iterable[Item], most: int = 16, start: Callable[[], None] | None = None
) -> Iterator[Result]:
    """Results in order. Threads suffice: decoding, NumPy and torch all release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(cores(), most), initializer=start)
    try:
        yield from pool.map(job, items)
    finally:
        pool.shutdown(cancel_futures=True)


def torch_results(job: Callable[[Item], Result], items: Sequence[Item], most: int = 16) -> Iterator[Result]:
    """The same, with torch's threads divided among the jobs. That is a third faster than all of them on each layer."""
    import torch

    threads = torch.get_num_threads()
    if (workers := min(threads, len(items), most)) <= 1:
        yield from map(job, items)
        return

    def start() -> None:
        torch.get_num_threads()  # a thread's first call takes the process's count, and would undo the next line
        torch.set_num_threads(threads // workers)

    try:
        yield from parallel_results(job, items, workers, start)
    finally:
        torch.set_num_threads(threads)


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """All the results, under a progress bar."""
    return list(tqdm(parallel_results(job, items), title, len(items), leave=False, disable=None, delay=1))
