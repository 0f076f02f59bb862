"""Seconds, peak memory and arithmetic, each measured in a process of its own. Linux only."""

import multiprocessing
import os
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple


class Measure(NamedTuple):
    seconds: float
    megabytes: float  # the peak: of the GPU's memory if the job used one, and otherwise resident
    flops: float = 0  # that the job needs, less any padding


class Row(NamedTuple):
    title: str
    plain: Measure  # in fp32
    ours: Measure
    plain_mixed: Measure | None = None  # for training: the plain loop at singlab's precision


def _with_memory(job, *arguments):
    import torch

    seconds, *flops = job(*arguments)
    resident = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    return Measure(
        seconds, (torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else resident) / 1e6, *flops
    )


def in_new_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def alone(job, *arguments):
    """`job` returns its seconds, and perhaps its FLOPs. It gains nothing from another's caches or settings."""
    return in_new_process(_with_memory, job, *arguments)


def command(*words):
    """A whole program from a cold start. The memory is resident, also on a GPU."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(list(map(str, words)), cwd=Path(__file__).parent, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(map(str, words[:4]))} failed")
    return Measure(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


def seconds_of(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def steady(passes, count):
    """The median seconds that a generator takes to yield, after a first time that warms it up."""
    return median([seconds_of(lambda: next(passes)) for _ in range(count)][1:])


def forward_flops(network, *inputs):
    """Two for each use of a weight in a stock convolution, linear layer or RNN."""
    import torch
    from torch import nn

    counts, convolutions = [], nn.Conv1d | nn.ConvTranspose1d | nn.Conv2d

    def count(layer, _, output):
        weights = sum(p.numel() for name, p in layer.named_parameters() if name.startswith("weight"))
        output = output[0] if isinstance(layer, nn.RNNBase) else output
        channels = output.shape[1] if isinstance(layer, convolutions) else output.shape[-1]
        doubles = isinstance(layer, nn.ConvTranspose1d)  # each weight serves every second output
        counts.append(2 * weights * output.numel() / channels / (1 + doubles))

    layers = [x for x in network.modules() if isinstance(x, convolutions | nn.Linear | nn.RNNBase)]
    hooks = [layer.register_forward_hook(count) for layer in layers]
    with torch.no_grad():
        network(*inputs)
    for hook in hooks:
        hook.remove()
    return sum(counts)


def matrix_rates(keys):
    """The device's name, the training precision, and the FLOP/s of a large matrix product in fp32 and in that."""
    import torch

    from singlab.device import device_name, pick_device, pick_precision

    device, rates = pick_device(keys.get("device", "auto")), {}
    precision, size = pick_precision(keys.get("precision", "auto"), device), 8192 if device.type == "cuda" else 2048
    for name in {"fp32", precision}:
        dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[name]
        matrix = torch.randn(size, size, device=device, dtype=dtype)
        rates[name] = 2 * size**3 / min(seconds_of(lambda m=matrix: float((m @ m)[0, 0])) for _ in range(8))
    return str(device), device_name(device), precision, rates
