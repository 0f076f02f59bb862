import importlib
import json
import sys
import time
from pathlib import Path

import pytest
from helpers import ROOT

from singlab.training.settings import load_settings


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize("yaml", ["pnet", "pnet_released"])
def test_the_plain_network_is_of_the_size_of_ours(benchmarks, yaml):
    networks = benchmarks("plain.phonation").NETWORKS[yaml](), load_settings(yaml).build()["network"]
    plain, ours = (sum(parameter.numel() for parameter in network.parameters()) for network in networks)
    assert plain == ours


def test_a_variant_that_fails_or_overruns_costs_only_its_own_row(benchmarks):
    check, results = benchmarks("gpu_check"), {}
    programs = {
        "plain, fp32": """print('{"seconds": 6, "first": 7, "busy": 0.5}')""",
        "plain, mixed": "raise ValueError('no | luck')",
        "singlab": """print('{"seconds": 2, "first": 3}', flush=True); import time; time.sleep(600)""",
    }
    for variant, program in programs.items():
        lines, fault = check.Child(Path.cwd(), sys.executable, "-c", program).finish(time.monotonic() + 3)
        results["pnet", variant] = json.loads(lines[-1]) if lines else {}, fault
    assert check.table(results, "bf16").splitlines()[2:] == [
        "| P-Net epoch | plain, fp32 | 6 | 1.0× |  | 50% | 7.0 |",
        "| P-Net epoch | plain, bf16 | failed: ValueError: no / luck |  |  |  |  |",
        "| P-Net epoch | singlab | 2 | 3.0× |  | out of time | 3.0 |",
    ]
