"""`pmsing example`: a synthetic phrase to try the other commands on, and a picture of what they find in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pmsing.data.synthetic.voices import RATE, draw_singer, perform_unevenly
from pmsing.labels import MODES, colours
from pmsing.measurement import Measurement
from pmsing.meter import Meter
from pmsing.plots import draw_lanes, legend_handles
from singlab.analysis.notes import note_name
from singlab.io.audio import Audio, write_wav
from singlab.io.files import atomic
from singlab.segments import Segment
from singlab.voice import SAMPLE_RATE

SEED = 1000  # no model has heard this singer


def example_phrase() -> tuple[np.ndarray, list[Segment]]:
    """One singer's first phrase that lasts 7 to 10 s and has every mode."""
    singer = draw_singer(rng := np.random.default_rng(SEED))
    while True:
        dry, segments = perform_unevenly(singer, singer.pitch, 0, rng)
        if 7 <= len(dry) / SAMPLE_RATE <= 10 and segments[0].onset < 1 and {s.label for s in segments} == set(MODES):
            break
    samples = Audio(singer.room.record(dry, rng), SAMPLE_RATE).read(RATE)
    return samples * (0.5 / np.abs(samples).max()), segments


def plot_measurement(path: Path, title: str, measured: Measurement, reference: Sequence[Segment]) -> None:
    """The pitch with its notes, the pressedness, and the detected segments above the true ones."""
    found, frames, notes = measured.detection, measured.frames, measured.notes
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    pitch, pressedness, lanes = figure.subplots(3, sharex=True, height_ratios=[3, 1.3, 1.1])
    own = [colours(found.labels)[mode] for mode in notes["mode"]]
    pitch.hlines(notes["midi"], notes["onset"], notes["offset"], colors=own, linewidth=9, alpha=0.6)
    pitch.plot(frames["time"], frames["midi"], color="black", linewidth=0.8)
    steps = range(round(min(notes["midi"])) - 1, round(max(notes["midi"])) + 2)
    pitch.set_yticks(steps[::2], [note_name(step) for step in steps[::2]])
    pitch.set(ylim=(steps[0] - 0.5, steps[-1] + 0.5), ylabel="pitch and notes")
    pressedness.plot(frames["time"], frames["pressedness"], color="black", linewidth=0.8)
    pressedness.set(ylim=(-1.1, 1.1), ylabel="pressedness")
    draw_lanes(lanes, {"detected": found, "sung": reference}, found.duration, found.labels)
    lanes.set_xlabel("seconds")
    figure.suptitle(title, fontsize=11)
    figure.legend(handles=legend_handles(found.labels), loc="outside lower center", ncols=6, frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=100)


def write_example(out: Path, picture: Path | None) -> None:
    samples, sung = example_phrase()
    write_wav(out, samples, RATE)
    if picture is not None:
        plot_measurement(
            picture, "A synthetic singer, through the bundled detector", Meter.load(device="cpu")(out), sung
        )
