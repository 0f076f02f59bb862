"""Making `fp32` and `bf16` mean on a GPU what they mean on a CPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

_lock = threading.Lock()
_callers = 0  # of `without_tf32`, in all threads
_callers_setting = (False, False)


def set_tf32(products: bool, cudnn: bool) -> tuple[bool, bool]:
    """Whether fp32 matrix products and cuDNN's layers may keep only 10 bits of their inputs. Returns the old setting.

    SpeechBrain allows it for the first, and torch for the second. The setting is the whole process's.
    """
    # torch has two interfaces for this. Only the new one can always be read, and only the old one sets both.
    backends: Any = torch.backends
    before = backends.cuda.matmul.fp32_precision == "tf32", backends.cudnn.conv.fp32_precision == "tf32"
    backends.cuda.matmul.allow_tf32, backends.cudnn.allow_tf32 = products, cudnn
    return before


@contextmanager
def with_tf32(allowed: bool) -> Iterator[None]:
    """For a training step in mixed precision, whose fp32 parts need be no finer than the rest."""
    before = set_tf32(True, True) if allowed else None
    try:
        yield
    finally:
        if before is not None:
            set_tf32(*before)


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """For inference within another's program, which has its own setting back once the last caller has left."""
    global _callers, _callers_setting
    if device.type != "cuda":
        yield
        return
    with _lock:
        if not _callers:
            _callers_setting = set_tf32(False, False)
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                set_tf32(*_callers_setting)


def _rnn_forward(rnn: nn.RNNBase, *args: Any, **kwargs: Any) -> Any:
    if not torch.is_autocast_enabled("cuda") or torch.get_autocast_dtype("cuda") != torch.bfloat16:
        return type(rnn).forward(rnn, *args, **kwargs)
    args, kwargs = tree_map_only(Tensor, lambda x: x.float() if x.is_floating_point() else x, (args, kwargs))
    with torch.autocast("cuda", enabled=False):
        return type(rnn).forward(rnn, *args, **kwargs)


def keep_rnns_out_of_fp16(module: nn.Module) -> None:
    """Under bf16 autocast, cuDNN runs an RNN in fp16, where no scaler guards its gradients. Now it runs in fp32."""
    for layer in module.modules():
        if isinstance(layer, nn.RNNBase):
            layer.forward = MethodType(_rnn_forward, layer)  # type: ignore[method-assign]
