"""Detection and scoring as whole commands from a cold start, and the metrics. The weights' values cost no time."""

import itertools
import shutil
import sys
import tempfile
import wave
from pathlib import Path

from measure import Row, alone, command, in_new_process, seconds_of
from training_jobs import corpus_folder

MANY, LONG_MINUTES = 500, 30
EVENTS = 5  # in an utterance, as in PMSing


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

    for yaml in ("pnet", "pnet_released", "pnet_lite", "pnet_bundled", "tgcritic"):
        settings = load_settings(yaml)
        settings.recipe.model_class(*map(settings.build().get, PARTS)).save(folder / yaml, {})
    for yaml in ("pnet", "pnet_released"):
        torch.save(phonation.NETWORKS[yaml]().state_dict(), folder / f"{yaml}.pt")
    torch.save(torch.nn.ModuleList([quality.PlainCritic(), quality.cross()]).state_dict(), folder / "tgcritic.pt")


def _commands(task, verb, plain, rows, sources, device, sizes):
    """`rows` gives each title our model and the plain one."""
    with tempfile.TemporaryDirectory() as scratch:
        in_new_process(save_models, folder := Path(scratch))

        def theirs(yaml, files):
            return command(sys.executable, "-m", f"plain.{plain}", device, folder / f"{yaml}.pt", *files)

        layouts = list(dict.fromkeys(layout for _, layout in rows.values()))
        theirs(layouts[0], [joined(sources, folder / "first.wav", 10)])  # librosa compiles once after its installation
        for name, files in inputs(sources, folder, sizes):
            baselines = {layout: theirs(layout, files) for layout in layouts}
            for title, (yaml, layout) in rows.items():
                ours = [Path(sys.executable).with_name(task), verb, *files, "--device", device]
                yield Row(f"{title}, {name}", baselines[layout], command(*ours, "--model", folder / yaml))


def detection(keys, sizes):
    sources = sorted(corpus_folder("pmsing", keys, 1.0).glob("*/*.wav"))
    rows = {
        "P-Net detection": ("pnet", "pnet"),
        "P-Net (authors' layout) detection": ("pnet_released", "pnet_released"),
        "P-Net Lite detection, against plain P-Net (authors' layout)": ("pnet_lite", "pnet_released"),
        "Bundled detector, against plain P-Net (authors' layout)": ("pnet_bundled", "pnet_released"),
    }
    return _commands("pmsing", "detect", "phonation", rows, sources, keys["device"], sizes)


def at_16_khz(source, path):
    from singlab.io.audio import Audio, write_wav

    write_wav(path, Audio(source).read(16_000), 16_000)
    return path


def measure_in_python(files, device):
    """With no device, by Praat. Imports are not timed."""
    if device is None:
        import parselmouth
        from plain.praat import measures

        return (seconds_of(lambda: [measures(parselmouth.Sound(str(path))) for path in files]),)
    from pmsing import measure

    measure(files[0], device=device)
    return (seconds_of(lambda: measure(files, device=device)),)


def measuring(keys, sizes):
    """Against Praat's pitch, HNR and CPP. Ours also checks the recording, and finds its modes and notes."""
    sources = sorted(corpus_folder("tgcritic", keys, 1.0).glob("audio/*.wav"))
    with tempfile.TemporaryDirectory() as scratch:
        folder, cases = Path(scratch), {}
        if "small" in sizes:
            cases["10 s"] = [joined(sources, folder / "short.wav", 10)]
        if "large" in sizes:
            cases["10 minutes"] = [joined(sources, folder / "ten.wav", 600)]
            cases["50 files"] = sources[:50]
            long = joined(sources, folder / "long.wav", 60 * LONG_MINUTES)
            cases[f"{LONG_MINUTES} minutes at 16 kHz"] = [in_new_process(at_16_khz, long, folder / "narrow.wav")]
        for name, files in cases.items():
            ours = command(Path(sys.executable).with_name("pmsing"), "measure", *files, "--device", keys["device"])
            yield Row(f"Measuring, against Praat, {name}", command(sys.executable, "-m", "plain.praat", *files), ours)
            plain, ours = (alone(measure_in_python, files, device) for device in (None, keys["device"]))
            yield Row(f"The same from Python, {name}", plain, ours)


def scoring(keys, sizes):
    sources = sorted(corpus_folder("tgcritic", keys, 1.0).glob("audio/*.wav"))
    rows = {"TG-Critic scoring": ("tgcritic", "tgcritic")}
    return _commands("tgcritic", "score", "quality", rows, sources, keys["device"], sizes)


def for_sed_eval(segment):
    return {"filename": "", "onset": segment.onset, "offset": segment.offset, "event_label": segment.label}


def score_events(utterances, ours):
    import numpy as np
    from plain.phonation import score_events as plain

    from singlab.metrics import tally
    from singlab.segments import Segment

    rng, pairs = np.random.default_rng(0), []
    for labels in rng.choice(list("123"), (utterances, EVENTS)).tolist():
        reference = [Segment(i, i + 0.6, label) for i, label in enumerate(labels, 1)]
        pairs.append([reference, [Segment(s.onset + rng.uniform(-0.15, 0.15), s.offset, s.label) for s in reference]])
    if not ours:
        pairs = [[list(map(for_sed_eval, side)) for side in pair] for pair in pairs]
    score = (lambda pairs: tally(pairs, "123").scores()) if ours else plain
    score(pairs[:1])  # imports are not timed
    return (seconds_of(lambda: score(pairs)),)


def metrics(keys, sizes):
    for count in ({"small": 200, "large": 2000}[name] for name in sizes):
        title = f"Scoring {count:,} utterances of {EVENTS} events"
        yield Row(title, alone(score_events, count, False), alone(score_events, count, True))
