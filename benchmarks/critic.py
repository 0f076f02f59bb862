"""Whether the few-shot critic judges the singing and not the recording, and whether the reasons name a fault.

    python benchmarks/critic.py panels KARAOKE [--key=value ...]
    python benchmarks/critic.py faults RUN/model

`panels` trains on each value of the `panel` column of KARAOKE/ratings.csv, and tests on the others: as they are, and
changed in three ways. `faults` scores synthetic singers who have one fault each. Intervals are 95%, over recordings.
"""

import argparse
import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from real_voices import figure
from scipy import signal

from singlab.io.audio import Audio
from singlab.io.delimited import format_table
from singlab.training.experiment import run_recipe
from singlab.training.options import parse_options
from singlab.voice import FRAME_RATE, SAMPLE_RATE, sing
from tgcritic import Critic
from tgcritic.data.synthetic.performances import Performer, draw_room, perform

RATE = 16_000
FAULTS = ("intonation", "steadiness", "vibrato", "tone")


def noise(samples, rng):
    """White, at 25 dB SNR."""
    return samples + samples.std() * 10 ** (-25 / 20) * rng.standard_normal(len(samples))


def room(samples, rng, seconds=0.5, direct_db=5):
    time = np.arange(int(seconds * RATE)) / RATE
    impulse = rng.standard_normal(len(time)) * 10 ** (-3 * time / seconds) * (time > 0.003)
    impulse *= 10 ** (-direct_db / 20) / np.linalg.norm(impulse)
    impulse[0] = 1
    return signal.fftconvolve(samples, impulse)[: len(samples)]


def phone(samples, rng):
    return signal.sosfilt(signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos"), samples)


def trained_on(folder, rows, home, overrides):
    home.mkdir()
    lines = [((folder / row["path"]).resolve(), row["score"]) for row in rows]
    (home / "ratings.csv").write_text(format_table([("path", "score"), *lines]))
    keys = [f"--data_folder={home}", f"--output_folder={home / 'run'}", *overrides]
    run_recipe(parse_options(["tgcritic_fewshot", *keys]))
    critic = Critic.load(home / "run")
    critic.explains = False
    return critic


def panels(folder, overrides):
    rows = list(csv.DictReader((folder / "ratings.csv").read_text().splitlines()))
    changes, rng, everything = (noise, room, phone), np.random.default_rng(1), []
    for panel in sorted({row["panel"] for row in rows}):
        with tempfile.TemporaryDirectory() as scratch:
            own = [row for row in rows if row["panel"] == panel]
            critic = trained_on(folder, own, Path(scratch, panel), overrides)
        scores = []  # the listeners', the critic's, and the critic's after each change
        for row in (row for row in rows if row["panel"] != panel):
            samples = Audio(folder / row["path"]).read(RATE)
            versions = [samples, *(change(samples, rng) for change in changes)]
            scores.append([float(row["score"]), *(critic(own, RATE, force=True).score for own in versions)])
        pairs, everything = np.array(scores)[:, :2], everything + scores
        yield f"Pearson, trained on {panel}", figure(lambda i, pairs=pairs: np.corrcoef(pairs[i].T)[0, 1], len(pairs))
    _, clean, *changed = np.array(everything).T
    yield "Deviation of the scores", f"{clean.std():.3f}"
    for change, moves in zip(changes, np.abs(changed - clean), strict=True):
        mean = figure(lambda index, moves=moves: moves[index].mean(), len(moves))
        yield f"Mean move by {change.__name__}", f"{mean}; at worst {moves.max():.3f}"


def with_one_fault(fault, rng):
    """12 s by an Awesome singer who has one ability of an Inferior one, or a vibrato that is too slow or too fast."""
    singer = Performer.draw("A", str(rng.choice(["male", "female"])), rng)
    hz = rng.uniform(*rng.choice([(4.0, 4.5), (7.5, 8.0)])) if fault == "vibrato" else None
    singer = singer if hz else replace(singer, **{fault: rng.uniform(0, 0.25)})
    controls = perform(singer, 12 * FRAME_RATE, rng, vibrato_hz=hz)
    return draw_room(rng).record(sing(singer.voice, controls, rng), rng)


def faults(model, seed=1, singers=50):
    critic = Critic.load(model)
    for number, fault in enumerate(FAULTS):
        songs = (with_one_fault(fault, np.random.default_rng([seed, number, i])) for i in range(singers))
        named = np.array([critic(song, SAMPLE_RATE, force=True).reasons.weakest for song in songs])
        others = ", ".join(f"{other} {count}" for other in FAULTS if (count := (named == other).sum()))
        hits = named == fault
        yield f"Named {fault}", f"{figure(lambda index, hits=hits: hits[index].mean(), singers)}; {others}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["panels", "faults"])
    parser.add_argument("folder", type=Path)
    options, overrides = parser.parse_known_args()
    if overrides and options.job == "faults":
        parser.error(f"faults takes no {overrides[0]}")
    for title, value in panels(options.folder, overrides) if options.job == "panels" else faults(options.folder):
        print(f"{title}: {value}")
