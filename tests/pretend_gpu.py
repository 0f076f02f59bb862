"""CPU tensors that pass for CUDA ones, with real values. A storage is on the GPU if it bears a mark.

It fails where CUDA would, or where CUDA would quietly lose precision, and it notes each time that the host would wait.
"""

import contextlib
import traceback
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from singlab.precision import set_tf32

GPU = torch.device("cuda:0")
CROSSING = {"copy_", "__set__", "__setitem__", "__deepcopy__", "_has_compatible_shallow_copy_type"}
READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "equal", "allclose"}
SHAPED_BY_VALUES = {"nonzero", "masked_select", "unique", "unique_consecutive", "bincount"}
PRODUCTS = {"conv1d", "conv2d", "conv_transpose2d", "linear", "matmul", "__matmul__", "lstm", "gru"}
LAG = 2  # queries that an event answers with "not yet"


def tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def marked(tensor, mark="gpu"):
    return hasattr(tensor.untyped_storage(), mark)


def with_mark(tensor, mark="gpu"):
    setattr(tensor.untyped_storage(), mark, True)
    return tensor


def is_cuda(device):
    return device is not None and torch.device(device).type == "cuda"


class Event:
    def __init__(self, gpu):
        self.gpu, self.queries = gpu, 0

    def record(self):
        self.copies, self.gpu.copies = self.gpu.copies, []

    def query(self):
        self.queries += 1
        for copy in self.copies if self.queries > LAG else ():
            copy()
        return self.queries > LAG

    def synchronize(self):
        self.gpu.wait("synchronize")
        self.queries = LAG
        self.query()


class PretendGPU(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = []  # what the host has waited for, and where
        self.copies = []  # to the host, which have been queued and not yet made
        self.products = set()  # for each on the GPU: whether it was in training, and whether TF32 was allowed
        self.cpu_products = 0  # of networks that were left on the CPU

    def wait(self, name):
        ours = [f for f in traceback.extract_stack() if "site-packages" not in f.filename and f.filename != __file__]
        self.waits.append(f"{name} at {Path(ours[-1].filename).name}:{ours[-1].lineno}")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if function == Tensor.device.__get__ and marked(args[0]):
            return GPU
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self.move(function, args, kwargs)
        if name == "pin_memory":
            return with_mark(args[0].clone(), "pinned")
        if is_cuda(kwargs.get("device")):
            if name in ("tensor", "as_tensor"):
                self.wait(name)
            return with_mark(function(*args, **kwargs | {"device": "cpu"}).clone())
        indexes = name == "__getitem__" and marked(args[0])  # its indices may be on the CPU
        given = tensors(args[0] if indexes or name == "__deepcopy__" else (args, kwargs))
        if on_gpu := any(map(marked, given)):
            self.check(name, given, args)
        self.cpu_products += not on_gpu and name in ("conv2d", "linear")
        result = function(*args, **kwargs)
        for tensor in tensors(result) if on_gpu and name != "copy_" and "device" not in kwargs else ():
            with_mark(tensor)
        return result

    def move(self, function, args, kwargs):
        tensor, *target = args if function is Tensor.to else (args[0], function.__name__)
        copy = kwargs.pop("copy", False)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*target, **kwargs)
        to_gpu = marked(tensor) if device is None else is_cuda(device) or any(map(marked, tensors(target)))
        result = tensor.to(dtype or tensor.dtype, copy=copy)
        if to_gpu != marked(tensor):
            result = result.clone()
            if not non_blocking or (to_gpu and not marked(tensor, "pinned")):
                self.wait(f"a copy to the {'GPU' if to_gpu else 'CPU'}")
            elif not to_gpu:  # it holds rubbish until an event says that it has arrived
                self.copies.append(partial(result.copy_, result.clone()))
                result.fill_(torch.nan)
        return with_mark(result) if to_gpu else result

    def check(self, name, given, args):
        """For an operation on at least one tensor of the GPU."""
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name not in CROSSING and any(tensor.ndim and not marked(tensor) for tensor in given):
            raise RuntimeError(f"{name}: tensors on both cuda:0 and cpu")
        indices = tensors(args[1]) if name in ("__getitem__", "__setitem__") else []
        crosses = name == "copy_" and marked(args[0]) != marked(args[1])
        if name in READS | SHAPED_BY_VALUES or crosses or any(i.dtype == torch.bool or not marked(i) for i in indices):
            self.wait(name)
        mixed = torch.is_autocast_enabled("cuda")
        if name == "binary_cross_entropy" and mixed:
            raise RuntimeError("binary_cross_entropy is unsafe to autocast")
        if name in ("lstm", "gru"):
            if mixed and torch.get_autocast_dtype("cuda") == torch.bfloat16:
                raise RuntimeError("cuDNN would run this RNN in fp16, with no scaler")
            if not args[6] and torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given):
                raise RuntimeError("cudnn RNN backward can only be called in training mode")
        if name in PRODUCTS:
            coarse = torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32
            self.products.add((torch.is_grad_enabled() and any(t.requires_grad for t in given), coarse))


def grouped(lists, *options, group=torch._C._group_tensors_by_device_and_dtype):
    """As optimizers and gradient clipping sort tensors, which is in C++ and sees the true device."""
    groups = group(lists, *options).items()
    return {(GPU if marked(tensors(own)[0]) else device, dtype): own for (device, dtype), own in groups}


@contextlib.contextmanager
def pretend_gpu(free_bytes=8 << 30):
    """Within it, `device: auto` is an Ampere card with TF32 on, as SpeechBrain and torch leave it."""
    gpu, before = PretendGPU(), set_tf32(True, True)
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "Pretend GPU",
        "get_device_capability": (8, 0),
        "get_arch_list": ["sm_80"],
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "mem_get_info": (free_bytes, free_bytes),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "set_device": None,
        "get_rng_state": None,
        "set_rng_state": None,
    }
    cuda = {name: (lambda *_, answer=answer, **__: answer) for name, answer in answers.items()}
    with (
        mock.patch.multiple(torch.cuda, **cuda, Event=partial(Event, gpu)),
        mock.patch("torch.accelerator.current_accelerator", return_value=None),
        mock.patch("torch._C._group_tensors_by_device_and_dtype", grouped),
        mock.patch("singlab.parallel.ThreadPoolExecutor", lambda *_, **__: mock.Mock(map=map)),  # modes are per thread
        gpu,
    ):
        try:
            yield gpu
        finally:
            set_tf32(*before)
