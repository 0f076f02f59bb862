"""The fastest device and precision that the hardware has."""

import ctypes
import os
import platform

import torch

from singlab.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    """Under `torchrun`, `auto` and `cuda` are each process's own GPU."""
    if name == "cuda" or (name == "auto" and torch.cuda.is_available()):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name == "auto":
        return torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device: expected auto, cpu, cuda or cuda:N, not '{name}'")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: no {name} here; torch sees {torch.cuda.device_count()} CUDA GPUs")
    return torch.device(device.type, device.index or 0) if device.type == "cuda" else torch.device("cpu")


def pick_precision(name: str, device: torch.device) -> str:
    """Resolves `auto`. Emulated bf16 is slower than fp32, so only hardware units count."""
    if name == "fp16" and device.type == "cpu":
        raise InputError("precision: fp16 needs a CUDA GPU; use auto, bf16 or fp32")
    if name != "auto":
        return name
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    has_units = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return "bf16" if has_units else "fp32"


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    facts = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    name = facts.get("cpu_name") or platform.machine()
    threads = torch.get_num_threads()
    return f"{name}, {threads} thread" + "s" * (threads > 1)


def tune_cpu_training() -> None:
    """Two process-wide settings for training on batches of many shapes. Neither changes any result."""
    # oneDNN compiles a kernel per layer and shape, and by default forgets them within an epoch.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    if platform.libc_ver()[0] == "glibc":
        # glibc would hand each freed activation back to the system, and fault it in again at the next step.
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 1 << 30)
