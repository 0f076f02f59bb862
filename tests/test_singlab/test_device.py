from pathlib import Path

import pytest
import torch
from helpers import make_recipe, tone

from pmsing import Detector
from singlab.device import pick_device
from singlab.errors import InputError
from singlab.precision import set_tf32, without_tf32

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


def reported(monkeypatch, capability, built):
    answers = {"is_available": True, "device_count": 1, "get_device_capability": capability}
    for name, answer in (answers | {"get_arch_list": built, "get_device_name": "Card"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.fixture
def driver(monkeypatch):
    """A GPU that the driver knows of, and torch does not."""
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100, 535.54'\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


@pytest.mark.parametrize(
    "capability, built", [((7, 5), CUDA_13), ((8, 9), CUDA_13), ((13, 0), CUDA_13), ((9, 0), ["gfx90a"])]
)
def test_a_gpu_with_kernels_is_taken(monkeypatch, capability, built):
    reported(monkeypatch, capability, built)
    assert pick_device() == torch.device("cuda:0")


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:0"])
@pytest.mark.parametrize(
    "capability, built, remedy", [((7, 0), CUDA_13, "cu126"), ((12, 0), ["sm_90a"], "a newer CUDA")]
)
def test_one_without_stops_the_run_and_names_the_install(monkeypatch, name, capability, built, remedy):
    reported(monkeypatch, capability, built)
    with pytest.raises(InputError, match=f"no kernels for the Card.*{remedy}.*--device=cpu"):
        pick_device(name)


def test_an_old_driver_or_a_cpu_build_does_too(driver, tiny, monkeypatch):
    with pytest.raises(InputError, match="CUDA 13.0.*A100 with driver 535.54.*cu126"):
        make_recipe("pnet_demo", tiny | {"device": "auto"})
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match="built for the CPU alone"):
        pick_device()
    assert pick_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert pick_device().type == "cpu"


def test_detection_goes_on_and_says_so(trained, driver, caplog):
    assert Detector.load(trained)(tone(1), 16000, force=True).duration == 1 and "cu126" in caplog.text


def test_tf32_comes_back_only_when_the_last_caller_has_left():
    before, gpu = set_tf32(True, False), torch.device("cuda")
    first, second = without_tf32(gpu), without_tf32(gpu)
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert not torch.backends.cuda.matmul.allow_tf32
    second.__exit__(None, None, None)
    assert set_tf32(*before) == (True, False)
