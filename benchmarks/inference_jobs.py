"""Detection and scoring as whole commands from a cold start, and the metrics. The weights' values cost no time."""

import itertools
import shutil
import sys
import tempfile
import wave
from pathlib import Path

from measure import alone, command, in_new_process, seconds_of
from training_jobs import corpus_folder

MANY, LONG_MINUTES = 500, 30


def joined(sources, path, seconds):
    with wave.open(str(path), "wb") as whole:
        for source in itertools.cycle(sources):
            with wave.open(str(source)) as part:
                if not whole.tell():
                    whole.setparams(part.getparams())
                whole.writeframes(part.readframes(seconds * part.getframerate() - whole.tell()))
                if whole.tell() >= seconds * part.getframerate():
                    break
    return path


def inputs(sources, folder, sizes):
    if "small" in sizes:
        yield "10 s", [joined(sources, folder / "short.wav", 10)]
    if "large" in sizes:
        yield f"{LONG_MINUTES} minutes", [joined(sources, folder / "long.wav", 60 * LONG_MINUTES)]
        cycled = zip(range(MANY), itertools.cycle(sources))
        yield f"{MANY} files", [shutil.copy(source, folder / f"{i}.wav") for i, source in cycled]


def save_models(folder):
    import torch
    from plain import phonation, quality

    from singlab.model_folder import PARTS
    from singlab.training.settings import load_settings

    for yaml in ("pnet_released", "pnet_lite", "tgcritic"):
        settings = load_settings(yaml)
        settings.recipe.model_class(*map(settings.build().get, PARTS)).save(folder / yaml, {})
    torch.save(phonation.PlainPNet().state_dict(), folder / "phonation.pt")
    torch.save(torch.nn.ModuleList([quality.PlainCritic(), quality.cross()]).state_dict(), folder / "quality.pt")


def _commands(task, verb, plain, models, sources, device, sizes):
    with tempfile.TemporaryDirectory() as scratch:
        in_new_process(save_models, folder := Path(scratch))
        theirs = sys.executable, "-m", f"plain.{plain}", device, folder / f"{plain}.pt"
        command(*theirs, joined(sources, folder / "first.wav", 10))  # librosa compiles once after its installation
        for name, files in inputs(sources, folder, sizes):
            baseline = command(*theirs, *files)
            for title, yaml in models.items():
                ours = [Path(sys.executable).with_name(task), verb, *files, "--device", device]
                yield f"{title}, {name}", baseline, command(*ours, "--model", folder / yaml), False


def detection(keys, device, sizes):
    sources = sorted(corpus_folder("pmsing", keys, 1.0).glob("*/*.wav"))
    models = {"P-Net detection": "pnet_released", "P-Net Lite detection, against plain P-Net": "pnet_lite"}
    return _commands("pmsing", "detect", "phonation", models, sources, device, sizes)


def scoring(keys, device, sizes):
    sources = sorted(corpus_folder("tgcritic", keys, 1.0).glob("audio/*.wav"))
    return _commands("tgcritic", "score", "quality", {"TG-Critic scoring": "tgcritic"}, sources, device, sizes)


def score_events(count, ours):
    import numpy as np
    from plain.phonation import score_events as plain

    from singlab.metrics import tally
    from singlab.segments import Segment

    rng = np.random.default_rng(0)
    reference = [Segment(i, i + 0.6, label) for i, label in enumerate(rng.choice(list("123"), count).tolist(), 1)]
    sides = reference, [Segment(s.onset + rng.uniform(-0.15, 0.15), s.offset, s.label) for s in reference]
    if not ours:
        sides = [
            [{"filename": "", "onset": s.onset, "offset": s.offset, "event_label": s.label} for s in x] for x in sides
        ]
    score = (lambda pairs: tally(pairs, "123").scores()) if ours else plain
    score([[side[:1] for side in sides]])  # imports are not timed
    return (seconds_of(lambda: score([sides])),)


def metrics(keys, device, sizes):
    for count in ({"small": 1000, "large": 10_000}[name] for name in sizes):
        yield f"Scoring {count:,} events", alone(score_events, count, False), alone(score_events, count, True), False
