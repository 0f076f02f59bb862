"""`--compile`: `torch.compile` for the training steps alone."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn

from singlab.errors import InputError
from singlab.training.keys import RunKeys

VERSIONS_OF_A_LAYER = 64  # torch's limit is 8, and P-Net has more widths of one class than that


def _not_whole(layer: nn.Module) -> bool:
    return isinstance(layer, nn.RNNBase) or getattr(layer, "compiled_in_parts", False)


def _regions(module: nn.Module) -> Iterator[nn.Module]:
    """The largest parts that torch can compile, which it cannot an RNN. A stock layer alone gains nothing."""
    callable_whole = type(module).forward is not nn.Module.forward  # unlike a plain list of modules
    if not callable_whole or any(map(_not_whole, module.modules())):
        for child in module.children():
            yield from _regions(child)
    elif any(module.children()) or not type(module).__module__.startswith("torch."):
        yield module


def compile_in_place(modules: Sequence[nn.Module], keys: RunKeys) -> None:
    """In place, so that the weights keep their names in checkpoints and model folders."""
    if not any(map(shutil.which, [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"])):
        raise InputError("--compile needs a C++ compiler, such as g++, on PATH or in CXX")
    config = torch._dynamo.config
    config.recompile_limit = max(config.recompile_limit, VERSIONS_OF_A_LAYER)
    dynamic = keys.compile_using_dynamic_shape_tracing or None  # None: once a second shape has been seen
    for module in modules:
        for region in _regions(module):
            region.compile(mode=keys.compile_mode, fullgraph=keys.compile_using_fullgraph, dynamic=dynamic)


def begin_step(keys: RunKeys) -> None:
    """Tells CUDA graphs that the last step's outputs may now be overwritten."""
    if keys.compile:
        torch.compiler.cudagraph_mark_step_begin()


def uncompiled(keys: RunKeys) -> AbstractContextManager:
    """For validation and testing, which then run what users get and compile nothing more."""
    return torch.compiler.set_stance("force_eager") if keys.compile else nullcontext()
