"""Whether the few-shot critic judges the singing and not the recording, and whether the reasons name a fault.

    python benchmarks/critic.py panels KARAOKE [--key=value ...]
    python benchmarks/critic.py moves RUN/model
    python benchmarks/critic.py faults RUN/model

`panels` trains on each value of the `panel` column of KARAOKE/ratings.csv, and tests on the others: as they are, and
changed in three ways. `moves` makes those changes to new synthetic singers, and `faults` gives such singers one fault
each. Intervals are 95%, over recordings.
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


CHANGES = (noise, room, phone)


def trained_on(folder, rows, home, overrides):
    home.mkdir()
    lines = [((folder / row["path"]).resolve(), row["score"]) for row in rows]
    (home / "ratings.csv").write_text(format_table([("path", "score"), *lines]))
    keys = [f"--data_folder={home}", f"--output_folder={home / 'run'}", *overrides]
    run_recipe(parse_options(["tgcritic_fewshot", *keys]))
    critic = Critic.load(home / "run")
    critic.explains = False
    return critic


def scores_of(critic, samples, rng):
    """As it is, and after each change."""
    versions = [samples, *(change(samples, rng) for change in CHANGES)]
    return [critic(version, RATE, force=True).score for version in versions]


def mean_moves(scores):
    clean, *changed = np.array(scores).T
    yield "Deviation of the scores", f"{clean.std():.3f}"
    for change, moved in zip(CHANGES, np.abs(changed - clean), strict=True):
        mean = figure(lambda index, moved=moved: moved[index].mean(), len(moved))
        yield f"Mean move by {change.__name__}", f"{mean}; at worst {moved.max():.3f}"


def panels(folder, overrides):
    rows = list(csv.DictReader((folder / "ratings.csv").read_text().splitlines()))
    rng, everything = np.random.default_rng(1), []
    for panel in sorted({row["panel"] for row in rows}):
        with tempfile.TemporaryDirectory() as scratch:
            own = [row for row in rows if row["panel"] == panel]
            critic = trained_on(folder, own, Path(scratch, panel), overrides)
        others = [row for row in rows if row["panel"] != panel]
        scores = [scores_of(critic, Audio(folder / row["path"]).read(RATE), rng) for row in others]
        pairs = np.array([(float(row["score"]), own[0]) for row, own in zip(others, scores, strict=True)])
        yield f"Pearson, trained on {panel}", figure(lambda i, pairs=pairs: np.corrcoef(pairs[i].T)[0, 1], len(pairs))
        everything += scores
    yield from mean_moves(everything)


def recorded(singer, rng, vibrato_hz=None):
    """12 s, in a random room."""
    controls = perform(singer, 12 * FRAME_RATE, rng, vibrato_hz)
    return draw_room(rng).record(sing(singer.voice, controls, rng), rng)


def moves(model, singers=60):
    critic, rng = Critic.load(model), np.random.default_rng(2)
    drawn = [Performer.draw("AMI"[i % 3], ("male", "female")[i % 2], rng) for i in range(singers)]
    songs = (Audio(recorded(singer, rng), SAMPLE_RATE).read(RATE) for singer in drawn)
    yield from mean_moves([scores_of(critic, song, rng) for song in songs])


def with_one_fault(fault, rng):
    """An Awesome singer who has one ability of an Inferior one, or a vibrato that is too slow or too fast."""
    singer = Performer.draw("A", str(rng.choice(["male", "female"])), rng)
    hz = rng.uniform(*rng.choice([(4.0, 4.5), (7.5, 8.0)])) if fault == "vibrato" else None
    singer = singer if hz else replace(singer, **{fault: rng.uniform(0, 0.25)})
    return recorded(singer, rng, hz)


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
    jobs = {"panels": lambda folder: panels(folder, overrides), "moves": moves, "faults": faults}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    options, overrides = parser.parse_known_args()
    if overrides and options.job != "panels":
        parser.error(f"{options.job} takes no {overrides[0]}")
    for title, value in jobs[options.job](options.folder):
        print(f"{title}: {value}")
