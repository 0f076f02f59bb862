import os
import shutil
from pathlib import Path

# The suite runs one process per core, and starts more; threads within each would only fight.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest  # noqa: E402
from helpers import TINY, train  # noqa: E402

SHARED = Path(__file__).parents[2] / "shared"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def cache_folder(tmp_path_factory):
    """One for all of the suite's processes."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session")
def tiny(cache_folder):
    """Overrides under which a run takes seconds."""
    return {**TINY, "cache_folder": cache_folder}


@pytest.fixture(scope="session")
def trained(cache_folder, tiny):
    """The run folder of a small model that has learnt the task. Tests must not change it."""
    folder = cache_folder.parent / "trained"
    larger = {"synthetic_size": 0.3, "encoder_widths": [32], "decoder_width": 32, "number_of_epochs": 14}
    train("pnet_demo", tiny | larger | {"output_folder": folder}, reuse=True)
    return folder


@pytest.fixture(scope="session")
def keys(cache_folder):
    """For a critic, with a timbre encoder that has had a few steps, so that no test waits for a whole one."""
    common = {"cache_folder": cache_folder, "synthetic_size": 0.1, "device": "cpu", "number_of_epochs": 2}
    folder = cache_folder.parent / "timbre"
    train("timbre", common | {"batches_per_epoch": 10, "output_folder": folder}, reuse=True)
    small = {"batches_per_epoch": 4, "batch_size": 8, "widths": [4, 4], "convs": 1, "training_frames": 32}
    return common | small | {"timbre_encoder": str(folder), "timbre_width": 16, "simple_widths": [4, 4]}


@pytest.fixture(scope="session")
def critic(keys, cache_folder):
    """The run folder of a small TG-Critic. Tests must not change it."""
    return train("tgcritic_quick", keys | {"output_folder": cache_folder.parent / "critic"}, reuse=True)[0]


@pytest.fixture(scope="session")
def corpus(keys):
    """The folder of the small synthetic quality corpus."""
    from singlab.io.cache import Cache
    from tgcritic.data.synthetic.corpus import synthetic_folder

    return synthetic_folder(Cache(keys["cache_folder"]), 0, keys["synthetic_size"])


@pytest.fixture
def annotation(keys, corpus):
    """Keys for a copy of the corpus in which the experts label half of the singers, so that all classes teach."""
    Path("data").mkdir()
    Path("data/audio").symlink_to(corpus / "audio")
    shutil.copy(corpus / "metadata.csv", "data")
    experts, others = ((corpus / name).read_text().splitlines(True) for name in ("experts.csv", "ratings.csv"))
    Path("data/experts.csv").write_text("".join(experts + others[1:13]))
    Path("data/ratings.csv").write_text("".join(others[:1] + others[13:]))
    small = {"rounds": 2, "trees": 20, "valid_share": 0.3, "selected_share": 1, "number_of_epochs": 1, "branch": "none"}
    return keys | small | {"data_folder": "data"}


@pytest.fixture(scope="session")
def lite(tiny):
    """The same as `tiny`, for P-Net Lite."""
    return {key: tiny[key] for key in ("cache_folder", "synthetic_size", "device", "precision")} | {"copies": 2}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def blank_pictures(request, monkeypatch):
    """Rendering would take a third of each tiny run. Commands, shared fixtures and tests marked `draws` still do it."""
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda self, path, **options: path.touch())


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    """A narrow Whisper with random weights, saved by transformers."""
    import torch
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"d_model": 128, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 512, "init_std": 0.1}
    sizes |= {
        "vocab_size": 64,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 1),
    }
    model = WhisperForConditionalGeneration(WhisperConfig(**sizes, decoder_layers=1, decoder_attention_heads=2)).eval()
    model.save_pretrained(folder := tmp_path_factory.mktemp("whisper"))
    return folder, model.model.encoder
