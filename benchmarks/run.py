"""Times singlab beside a plain baseline, and prints the ratios. Run it on an idle machine.

    python benchmarks/run.py [epoch] [metrics] [--key=value ...]

Keys go to hparams/pnet_released.yaml: --precision=fp32, --device=cpu, --data_folder=DIR.
Each side runs in a process of its own, so that neither gains from the other's caches or settings.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np

from singlab.errors import console
from singlab.text_table import aligned
from singlab.training.options import split_overrides

EPOCHS = 5
EVENTS = 2000  # sed_eval's time grows with the square of this


def alone(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def recipe_for(overrides, folder):
    from singlab.training.settings import Typed, load_settings

    typed = {key: Typed(value) for key, value in overrides.items()}
    settings = load_settings("pnet_released", {"number_of_epochs": EPOCHS, "output_folder": folder, **typed})
    return settings.recipe(settings)


def our_epoch(overrides, folder):
    """Runs the real recipe, and leaves its training set in `folder` for the baseline."""
    import torch

    recipe = recipe_for(overrides, folder / "run")
    with (run := recipe.plan()).claim():
        results = recipe.execute(run)
    normalise = recipe.model.frontend.cpu().normalise
    examples = [recipe.examples[utterance.id] for utterance in recipe.dataset.part("train")]
    pairs = [(normalise(torch.tensor(e.features())), torch.from_numpy(e.targets())) for e in examples]
    torch.save(pairs, folder / "examples.pt")
    return results


def plain_epoch(overrides, folder):
    import plain
    import torch

    from singlab.device import pick_device

    device = pick_device(overrides.get("device", "auto"))
    return median(plain.train(torch.load(folder / "examples.pt"), 3, device))


def epoch(overrides):
    with tempfile.TemporaryDirectory() as folder:
        ours = alone(our_epoch, overrides, Path(folder))
        baseline = alone(plain_epoch, overrides, Path(folder))
    title = f"P-Net epoch ({ours['corpus']}; {ours['device']}; {ours['precision']})"
    return title, baseline, ours["seconds_per_epoch"]


def metrics(overrides):
    from sed_eval.sound_event import EventBasedMetrics

    from pmsing.labels import MODES
    from singlab.metrics import tally
    from singlab.segments import Segment

    rng = np.random.default_rng(0)
    labels = rng.choice(MODES, EVENTS).tolist()
    reference = [Segment(i, i + 0.6, label) for i, label in enumerate(labels, 1)]
    estimate = [Segment(s.onset + rng.uniform(-0.15, 0.15), s.offset, s.label) for s in reference]
    events = [
        [{"filename": "", "onset": s.onset, "offset": s.offset, "event_label": s.label} for s in side]
        for side in (reference, estimate)
    ]
    tally([(reference[:1], estimate[:1])], MODES)  # imports SciPy, as sed_eval has been imported
    started = time.perf_counter()
    EventBasedMetrics(list(MODES), t_collar=0.1, percentage_of_length=0.0).evaluate(*events)
    middle = time.perf_counter()
    tally([(reference, estimate)], MODES).scores()
    return f"Scoring {EVENTS:,} events, against sed_eval", middle - started, time.perf_counter() - middle


JOBS = {"epoch": epoch, "metrics": metrics}

if __name__ == "__main__":
    with console():
        parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; all by default")
        options, overrides = split_overrides(parser, sys.argv[1:])
        if unknown := set(options.jobs) - set(JOBS):
            parser.error(f"no job named {min(unknown)}")
        rows = [["Job", "Plain (s)", "singlab (s)", "Ratio"]]
        for name in options.jobs or JOBS:
            title, baseline, ours = JOBS[name](overrides)
            rows.append([title, f"{baseline:.3f}", f"{ours:.3f}", f"{baseline / ours:.1f}×"])
        print(aligned(rows))
