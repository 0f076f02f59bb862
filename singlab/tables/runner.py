"""Runs a table's missing jobs, each in a process of its own, and writes the table."""

import logging
import os
import queue
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from singlab.errors import InputError
from singlab.parallel import cores
from singlab.tables.collect import collect
from singlab.tables.jobs import Job, Table
from singlab.tables.render import Sheet, corpus_sheet, results_sheet
from singlab.training.run import Run

logger = logging.getLogger(__name__)


def _devices(table: Table) -> set[str]:
    """What the rows ask for."""
    return {table.settings(Job(row, table.spec.seeds[0])).keys.device for row in table.spec.rows}


def _on_gpu(devices: set[str]) -> bool:
    return torch.cuda.is_available() and devices != {"cpu"}


def run_job(table: Table, index: int) -> Run:
    """One job, after any unfinished runs that it builds on."""
    if not 0 <= index < len(table.jobs):
        raise InputError(f"--index {index}: the table has {len(table.jobs)} jobs, counted from 0")
    if table.quick and not _on_gpu({table.settings(table.jobs[index]).keys.device}):
        # Small models gain little from threads. The count changes rounding, so it never depends on --jobs.
        torch.set_num_threads(1)
    run = table.result(table.jobs[index], train=True)
    assert run is not None
    return run


def slots(table: Table, jobs: int | None) -> list[dict[str, str]]:
    """The environment of each job that may run at once: one per GPU, or one per core for --quick."""
    if not _on_gpu(devices := _devices(table)):
        return [{}] * (jobs or (min(cores(), 16) if table.quick else 1))
    if any(device.startswith("cuda:") for device in devices):  # a GPU's number holds only while all are visible
        return [{}] * (jobs or 1)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else [str(i) for i in range(torch.cuda.device_count())])[
        : torch.cuda.device_count()
    ]
    return [{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} for i in range(jobs or len(gpus))]


def status(table: Table) -> tuple[dict[str, Run | None], dict[str, str]]:
    """Each job's finished run, and the faults that keep a job from starting."""
    finished: dict[str, Run | None] = {}
    faults = {}
    logging.disable(logging.WARNING)  # each job's own log has what reading its corpus says
    try:
        for job in table.jobs:
            try:
                finished[str(job)] = table.result(job, train=False)
            except InputError as error:
                finished[str(job)], faults[str(job)] = None, str(error)
    finally:
        logging.disable(logging.NOTSET)
    if faults.keys() >= {str(job) for job in table.jobs if job.row.parent is None} and len(set(faults.values())) == 1:
        raise InputError(next(iter(faults.values())))  # the corpus is at fault, and not a row
    return finished, {job: fault.splitlines()[0] for job, fault in faults.items()}


def run_missing(table: Table, argv: Sequence[str], logs: Path, jobs: int | None) -> dict[str, str]:
    """Returns why each failed job failed. A failure, even a crash, stops no other job."""
    finished, _ = status(table)
    pending = [(index, job) for index, job in enumerate(table.jobs) if finished[str(job)] is None]
    logger.info("%d of %d jobs are done already. Logs: %s", len(table.jobs) - len(pending), len(table.jobs), logs)
    free: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
    for slot in (environments := slots(table, jobs)):
        free.put(slot)
    faults: dict[str, str] = {}
    children: list[subprocess.Popen[bytes]] = []

    def work(item: tuple[int, Job]) -> None:
        (index, job), slot = item, free.get()
        logs.mkdir(parents=True, exist_ok=True)
        logger.info("Running %s", job)
        with (log := logs / f"{index}.txt").open("wb") as file:
            command = [sys.executable, "-m", "singlab.tables.cli", *argv, f"--index={index}"]
            children.append(child := subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | slot))
        if child.wait():
            last = (log.read_text(errors="replace").strip().splitlines() or [""])[-1].removeprefix("error: ")
            faults[str(job)] = f"failed ({last if child.returncode > 0 else 'killed'})"
            logger.warning("%s %s; see %s", job, faults[str(job)], log)
        free.put(slot)

    pool = ThreadPoolExecutor(len(environments))
    try:
        list(pool.map(work, pending))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.terminate()  # only after an interruption is any still running; its checkpoint is safe
    return faults


def build_sheet(table: Table, failures: dict[str, str]) -> tuple[Sheet, list[str]]:
    """The table from the runs that have finished, and what it lacks."""
    if not table.spec.trains:
        settings = table.settings(Job(table.spec.rows[0], table.spec.seeds[0]))
        return corpus_sheet(table, (table.spec.describe or settings.recipe.describe_corpus)(settings)), []
    finished, faults = status(table)
    collected = collect(table, finished, failures | faults)
    return results_sheet(table, collected), collected.gaps
