"""Every recipe and both inference classes on a pretended CUDA device."""

from pathlib import Path

import numpy as np
import pytest
import speechbrain as sb
import torch
from helpers import TINY, make_recipe, song_corpus, sung, train
from pretend_gpu import pretend_gpu

from pmsing import Detector, Meter
from pmsing.brains import DetectionBrain
from pmsing.cli.adapt import adapt_to_folder
from singlab.errors import InputError
from singlab.io.audio import write_wav
from singlab.training.brain import BaseBrain
from singlab.training.run import trained_epochs
from tgcritic import Critic

pytestmark = [pytest.mark.pretend_gpu, pytest.mark.filterwarnings("ignore:'pin_memory' argument")]

AUTO = {"device": "auto", "precision": "auto"}
MELS = {"sample_rate": 16000, "n_fft": 1024, "n_mels": 32, "f_max": 8000}


@pytest.fixture
def gpu(monkeypatch):
    """Its `steps` holds the waits of each training step, loading included, but for an epoch's last."""
    start, end = BaseBrain.on_stage_start, BaseBrain.update_average

    def on_stage_start(brain, stage, epoch=None):
        start(brain, stage, epoch)
        brain.stage = stage
        gpu.waits.clear()

    def update_average(brain, loss, average):
        average = end(brain, loss, average)
        if brain.stage == sb.Stage.TRAIN and brain.step < brain.batches_per_epoch:
            gpu.steps.append(gpu.waits.copy())
        gpu.waits.clear()
        return average

    monkeypatch.setattr(BaseBrain, "on_stage_start", on_stage_start)
    monkeypatch.setattr(BaseBrain, "update_average", update_average)
    with pretend_gpu() as gpu:
        gpu.steps = []
        yield gpu


@pytest.fixture
def small(tiny):
    own = {key: tiny[key] for key in ("cache_folder", "synthetic_size")}
    return own | AUTO | {"number_of_epochs": 1, "batch_size": 3}


def check(gpu, results):
    assert (results["device"], results["precision"]) == ("Pretend GPU", "bf16")
    assert gpu.steps and not any(gpu.steps), gpu.steps
    assert gpu.products == {(True, True), (False, False)}  # TF32 in mixed training alone


@pytest.mark.parametrize(
    "yaml, own",
    [
        ("pnet_released", MELS | {key: TINY[key] for key in ("depth", "encoder_widths", "decoder_width", "rnn_size")}),
        ("pnet_lite", {"copies": 1, "dilations": [1], "max_grad_norm": 5, "grad_accumulation_factor": 2}),
        ("smoothing_crnn", MELS | {"widths": [8], "rnn": "gru", "rnn_size": 8, "rnn_layers": 1}),
        ("vd_rann", MELS | {"widths": [4]}),
    ],
)
def test_a_phonation_model_trains_without_a_wait_and_detects_as_on_the_cpu(gpu, small, yaml, own):
    folder, results = train(yaml, small | own)
    check(gpu, results)
    assert Detector.load(folder)(sung([57, 60], seconds=0.8), 16000) == Detector.load(folder, "cpu")(
        sung([57, 60], seconds=0.8), 16000
    )
    assert train(yaml, small | own | {"number_of_epochs": 2})[1]["epochs"] == 2


def test_the_adaptations(trained, gpu, small):
    own = small | {"pretrained": trained, "synthetic_size": 0.3, "batch_size": 16}
    check(gpu, train("apnet", own)[1])
    check(gpu, train("apnet_plus", own)[1])
    assert train("adapt", own | {"steps": 1})[1]["device"] == "Pretend GPU"
    adapt_to_folder(Detector.load(trained), song_corpus({"me": 1}), Path("mine"))


def test_the_bundled_recipe_and_the_measures(gpu, small):
    for seed, name in enumerate(
        f"{s}_scales_{w}_a" for s in ("f1", "f2", "m1") for w in ("breathy", "straight", "belt")
    ):
        write_wav(Path(f"clips/{name}.wav"), sung([55 + seed], rest=0, seed=seed), 16000)
    own = {"voices": 20, "copies": 1, "dilations": [1], "data_folder": "clips", "penalties": [1]}
    folder, results = train("pnet_bundled", small | own)
    check(gpu, results)
    on_gpu, on_cpu = (Meter.load(device=device)(sung([57, 60]), 16000).summary for device in ("auto", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, nan_ok=True, abs=1e-4)


def test_unseen_singers_and_a_speech_encoder(whisper, gpu, small):
    check(gpu, train("pnet_voices", small | {"voices": 20, "copies": 1, "dilations": [1]})[1])
    folder, results = train("pnet_ssl", TINY | small | {"speech_encoder": str(whisper[0]), "layers": [1]})
    check(gpu, results)
    assert Detector.load(folder)(sung([57, 60], seconds=0.8), 16000).duration == 2


def test_fp32_is_never_tf32_and_inference_gives_the_setting_back(trained, gpu, tiny):
    assert Detector.load(trained)(sung([57, 60], seconds=0.8), 16000).duration == 2
    assert gpu.products == {(False, False)} and torch.backends.cuda.matmul.allow_tf32
    train("pnet_demo", tiny | {"device": "cuda", "number_of_epochs": 1})
    assert gpu.products == {(True, False), (False, False)}


@pytest.mark.parametrize("yaml", ["tgcritic_quick", "nus21", "kuaishou"])
def test_a_critic_trains_without_a_wait_and_scores_as_on_the_cpu(keys, corpus, gpu, yaml):
    own = {key: keys[key] for key in ("cache_folder", "synthetic_size")} | {"batches_per_epoch": 2, "batch_size": 3}
    narrow = {"tgcritic_quick": keys, "nus21": {"widths": [2, 2, 2], "size": 4}, "kuaishou": {"growth": 2}}[yaml]
    folder, results = train(yaml, own | narrow | AUTO | {"number_of_epochs": 1})
    check(gpu, results)
    song = next(corpus.glob("audio/*.wav"))
    assert Critic.load(folder)(song).score == pytest.approx(Critic.load(folder, "cpu")(song).score, abs=1e-5)


def test_timbre_and_annotation_do_all_their_work_on_the_gpu(annotation, gpu):
    own = {key: annotation[key] for key in ("cache_folder", "synthetic_size", "number_of_epochs")}
    check(gpu, train("timbre", own | AUTO | {"batches_per_epoch": 2, "num_workers": 0})[1])
    recipe = make_recipe("yj16k", annotation | AUTO)
    with (run := recipe.plan()).claim():
        recipe.prepare()
        gpu.cpu_products = 0
        check(gpu, recipe.finish(run, recipe.train(run)))
    assert not gpu.cpu_products


def test_the_few_shot_critic(keys, corpus, whisper, gpu):
    rows = [line.split(",") for line in (corpus / "ratings.csv").read_text().splitlines()[1:25:2]]
    Path("data").mkdir()
    Path("data/ratings.csv").write_text("path,score,singer\n" + "".join(f"{corpus / p},{s},{p}\n" for p, _, s in rows))
    own = {"cache_folder": "cache", "data_folder": "data", "speech_encoder": str(whisper[0]), "depths": [1]}
    folder, results = train("tgcritic_fewshot", own | {"folds": 2})
    assert results["device"] == "Pretend GPU" and 0 <= Critic.load(folder)(corpus / rows[0][0]).score <= 1
    assert gpu.products == {(False, False)}


def test_vd_rann_in_fp16_passes_over_a_batch_of_rests(gpu, small):
    recipe = make_recipe("vd_rann", small | MELS | {"widths": [4], "precision": "fp16"})
    with (run := recipe.plan()).claim():
        recipe.prepare()
        brain = recipe.make_brain(run)
        step = brain.fit_batch
        brain.fit_batch = lambda batch: step(
            batch._replace(targets=batch.targets.clamp(max=0 if brain.step == 1 else 9))
        )
        brain.train(recipe.loader("train"), recipe.loader("valid"))
    assert brain.scaler.is_enabled() and trained_epochs(run.folder) == 1


@pytest.mark.parametrize("step", [1, 4])
def test_a_nan_is_found_late_but_before_anything_is_saved(gpu, tiny, monkeypatch, step):
    objectives, steps = DetectionBrain.compute_objectives, []

    def spoilt(brain, outputs, batch, stage):
        steps.append(brain.step)
        return objectives(brain, outputs, batch, stage) * (
            np.nan if (brain.epoch_counter.current, brain.step) == (2, step) else 1
        )

    monkeypatch.setattr(DetectionBrain, "compute_objectives", spoilt)
    with pytest.raises(InputError, match="training loss is nan in epoch 2"):
        train("pnet_demo", tiny | AUTO | {"batch_size": 2, "output_folder": "run"})
    assert trained_epochs(Path("run")) == 1 and steps[-1] == min(step + 2, 4)


@pytest.mark.parametrize(
    "fault, message",
    [
        (lambda x: x + torch.ones(2), "both cuda:0 and cpu"),
        (lambda x: x.numpy(), "can't convert"),
        (lambda x: torch.nn.LSTM(2, 2).eval().cuda()(x[None]), "training mode"),
    ],
)
def test_the_pretence_catches_planted_faults(gpu, fault, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        fault(torch.ones(2, device="cuda"))


def test_the_pretence_counts_waits(gpu):
    x = torch.ones(2, device="cuda")
    for waits in (lambda: float(x[0]), x.cpu, lambda: x[x > 0], torch.ones(2).cuda, lambda: x[torch.tensor([0])]):
        gpu.waits.clear()
        waits()
        assert len(gpu.waits) == 1
