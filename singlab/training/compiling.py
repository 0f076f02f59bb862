"""`--compile`: `torch.compile` for the training steps alone."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn

from singlab.errors import InputError
from singlab.training.keys import RunKeys


def compile_in_place(modules: Sequence[nn.Module], keys: RunKeys) -> None:
    """In place, so that the weights keep their names in checkpoints and model folders."""
    if not any(map(shutil.which, [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"])):
        raise InputError("--compile needs a C++ compiler, such as g++, on PATH or in CXX")
    dynamic = keys.compile_using_dynamic_shape_tracing or None  # None: once a second shape has been seen
    for module in modules:
        module.compile(mode=keys.compile_mode, fullgraph=keys.compile_using_fullgraph, dynamic=dynamic)


def uncompiled(keys: RunKeys) -> AbstractContextManager:
    """For validation and testing, which then run what users get and compile nothing more."""
    return torch.compiler.set_stance("force_eager") if keys.compile else nullcontext()
