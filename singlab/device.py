"""The fastest device and precision that the hardware has."""

import os
import platform
import re
import shutil
import subprocess
import warnings

import torch
from torch import Tensor

from singlab.allocator import keep_freed_memory
from singlab.errors import InputError

OLDER_BUILD = "Install torch and torchaudio built for CUDA 12.6 (cu126), for which pytorch.org gives the command"


class UnusableGPU(InputError):
    """The machine has a GPU, but this build of torch cannot run on it."""


def _hidden_gpu_fault() -> str | None:
    """Why torch reports no GPU, if the driver does report one."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles") or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    if answer.returncode or "," not in answer.stdout:
        return None
    name, _, driver = answer.stdout.splitlines()[0].rpartition(",")
    if torch.version.cuda is None:
        return f"this torch is built for the CPU alone, and cannot use the {name}. Install a CUDA build of it"
    cause = f"this torch is built for CUDA {torch.version.cuda}, and cannot use the {name} with driver {driver.strip()}"
    return f"{cause}. {OLDER_BUILD}, or update the driver"


def _kernel_fault(index: int) -> str | None:
    """Why torch cannot run on a GPU that it reports. A kernel serves its own generation, and PTX all later ones."""
    major, minor = capability = torch.cuda.get_device_capability(index)
    found = (re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", arch) for arch in torch.cuda.get_arch_list())
    built = [(match[1], (int(match[2]), int(match[3]))) for match in found if match]
    if not built or any(own <= capability and (kind == "compute" or own[0] == major) for kind, own in built):
        return None
    too_old = capability < min(own for _, own in built)
    advice = OLDER_BUILD if too_old else "Install torch and torchaudio built for a newer CUDA"
    return f"this torch has no kernels for the {torch.cuda.get_device_name(index)} (sm_{major}{minor}). {advice}"


def _require_usable(index: int) -> None:
    with warnings.catch_warnings(action="ignore"):  # torch's own, which are long and name no remedy
        if torch.cuda.is_available():
            fault = _kernel_fault(index) if index < torch.cuda.device_count() else None
        else:
            fault = _hidden_gpu_fault()
    if fault:
        raise UnusableGPU(f"device: {fault}. To use the CPU, pass --device=cpu.")


def pick_device(name: str = "auto") -> torch.device:
    """Under `torchrun`, `auto` and `cuda` are each process's own GPU. `auto` is the CPU only where there is no GPU."""
    if name in ("auto", "cuda"):
        _require_usable(index := int(os.environ.get("LOCAL_RANK", 0)))
        name = f"cuda:{index}" if name == "cuda" or torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device: expected auto, cpu, cuda or cuda:N, not '{name}'")
    if device.type == "cpu":
        return torch.device("cpu")
    _require_usable(device.index or 0)
    if (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device: no {name} here; torch sees {torch.cuda.device_count()} CUDA GPUs")
    return torch.device("cuda", device.index or 0)


def to_device(tensor: Tensor, device: torch.device | str) -> Tensor:
    """`tensor.to(device)` that does not wait for the GPU's queue to empty, for which the memory must be pinned."""
    if tensor.device.type == "cpu" and torch.device(device).type == "cuda":
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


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
    keep_freed_memory()
