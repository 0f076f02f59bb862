"""ONNX's own RNN operators in place of torch's, which its exporter unrolls for one length."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from singlab.sequences import BiRNN

GATES = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}  # torch's gates in ONNX's order


class _Operator(nn.Module):
    """Holds the weights of an RNN of one layer and one direction. It can only be exported, not run."""

    def __init__(self, rnn: Any) -> None:
        super().__init__()
        self.kind, self.size = rnn.mode, rnn.hidden_size

        def reordered(weights: Tensor) -> Tensor:
            return weights.detach().unflatten(0, (-1, self.size))[GATES[self.kind]].flatten(0, 1)[None]

        self.register_buffer("input_weights", reordered(rnn.weight_ih_l0))
        self.register_buffer("state_weights", reordered(rnn.weight_hh_l0))
        self.register_buffer("biases", torch.cat([reordered(rnn.bias_ih_l0), reordered(rnn.bias_hh_l0)], dim=1))

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        inputs: Any = x.transpose(0, 1), self.input_weights, self.state_weights, self.biases
        attributes = {"hidden_size": self.size} | ({"linear_before_reset": 1} if self.kind == "GRU" else {})
        shape = x.shape[1], 1, x.shape[0], self.size  # frames, directions, batch, size
        y = torch.onnx.ops.symbolic(self.kind, inputs, attributes, dtype=x.dtype, shape=shape)
        return y[:, 0].transpose(0, 1), None


def with_onnx_rnns(module: nn.Module) -> nn.Module:
    module = copy.deepcopy(module)
    for part in [part for part in module.modules() if isinstance(part, BiRNN)]:
        part.ahead, part.back = (nn.ModuleList(map(_Operator, layers)) for layers in (part.ahead, part.back))
    return module
