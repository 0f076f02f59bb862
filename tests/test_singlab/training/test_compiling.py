import copy
import sys
from types import SimpleNamespace

import pytest
import torch

from pmsing.models import PNet
from singlab.sequences import Padding
from singlab.training.compiling import compile_in_place


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_compiled_pnet_trains_as_an_eager_one_with_graphs_that_serve_any_lengths(monkeypatch, device):
    graphs, compile = [], torch.compile

    def backend(graph, inputs):  # inductor would take a minute
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda call, mode, **options: compile(call, backend=backend, **options))
    monkeypatch.setenv("CXX", sys.executable)
    torch.manual_seed(0)
    eager = PNet(6, depth=1, encoder_widths=[4], decoder_width=4, rnn_size=3).to(device)
    compiled = copy.deepcopy(eager)
    keys = {"compile_mode": "default", "compile_using_fullgraph": True, "compile_using_dynamic_shape_tracing": False}
    compile_in_place([compiled], SimpleNamespace(**keys))
    counts = []
    for lengths in ([16, 9, 4], [16, 16, 16], [11, 15, 2]):
        padding = Padding(torch.tensor(lengths), 16, torch.device(device))
        x = padding.zero(torch.randn(3, 16, 6, device=device))
        for network in (eager, compiled):
            padding.zero(network(x, padding))[..., 1].sum().backward()
        counts.append(len(graphs))
    assert counts[0] == counts[-1] > 0 and not any("max_pool" in graph.code for graph in graphs)
    torch.testing.assert_close(compiled.state_dict(), eager.state_dict(), atol=1e-5, rtol=1e-5)
    gradients = ([parameter.grad for parameter in network.parameters()] for network in (compiled, eager))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
