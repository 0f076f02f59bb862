"""The bundled detector, the voice measures and the solo check on real recordings. It needs the dev extra.

    python benchmarks/real_voices.py DATA [noise] [praat] [notes] [solo] [--model DIR]

DATA holds a folder for each corpus, as docs/model_card.md lists them. Intervals are 95%, over recordings.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from scipy import optimize, stats

from pmsing import Detector, Meter
from singlab import NotSoloSinging
from singlab.analysis.solo import check_solo
from singlab.io.audio import Audio
from singlab.io.text_table import span
from singlab.metrics.bootstrap import interval

ONSET_SECONDS, PITCH_SEMITONES = 0.1, 0.5
SOLO = ("karaoke/vocals", "ssvd", "gtsinger/sung")


def recordings(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".flac", ".mp3"))


def vocalset(data):
    clips = recordings(data / "vocalset") + recordings(data / "vocalset-more")
    return [path for path in clips if re.search("belt|breathy|straight", path.name)]


def figure(statistic, count):
    return f"{statistic(np.arange(count)):.3f} ({span(interval(statistic, count))})"


def noise(data, model):
    """The breathy share of plain singing, as it is and with white noise 20 dB below it."""
    detector, rng, rows = Detector.load(model), np.random.default_rng(0), []
    for audio in map(Audio, recordings(data / "gtsinger/sung")):
        samples = audio.read()
        versions = samples, samples + 0.1 * samples.std() * rng.standard_normal(len(samples))
        seconds = [detector(version, audio.sample_rate).seconds_by_mode() for version in versions]
        rows.append([(own["breathy"], sum(own.values())) for own in seconds])

    def shares(index):
        return np.divide(*np.array(rows)[index].sum(axis=0).T)

    yield "Breathy share, clean and noisy", " and ".join(f"{share:.3f}" for share in shares(slice(None)))
    yield "Its change", figure(lambda index: np.diff(shares(index))[0], len(rows))


def praat(data, model):
    """Each clip's measures beside Praat's. Praat's CPP is of the whole clip, so only sustained vowels serve."""
    import parselmouth
    from plain.praat import measures

    clips, rows, agreeing = vocalset(data), [], []
    for path, measured in zip(clips, Meter.load(model).many(clips, force=True), strict=True):
        audio, own = Audio(path), measured.summary
        times, hz, hnr, cpp = measures(parselmouth.Sound(audio.read().astype(float), audio.sample_rate))
        rows.append([(np.log(own["pitch"]), np.log(np.median(hz[hz > 0]))), (own["hnr"], hnr), (own["cpp"], cpp)])
        ratios = measured.frames["pitch"][(times[hz > 0] * 100).astype(int)] / hz[hz > 0]
        agreeing += (np.abs(np.log2(ratios[np.isfinite(ratios)])) < 1 / 24).tolist()
    for name, pairs in zip(("log pitch", "HNR", "CPP"), np.array(rows).transpose(1, 0, 2), strict=True):
        r = figure(lambda index, pairs=pairs: np.corrcoef(pairs[index].T)[0, 1], len(pairs))
        yield (
            f"r with Praat's {name}, over {len(pairs)} clips",
            f"{r}; ours less Praat's {np.subtract(*pairs.T).mean():.2f}",
        )
    yield "Frames within 50 cents of Praat's pitch", f"{np.mean(agreeing):.3f}"


def note_f_score(true, found, semitones=PITCH_SEMITONES):
    """Both are rows of onset and MIDI pitch. Notes are matched one to one."""
    near = (np.abs(true[:, None] - found[None]) <= np.array([ONSET_SECONDS, semitones]) + 1e-6).all(axis=2)
    return 2 * near[optimize.linear_sum_assignment(near, maximize=True)].sum() / (len(true) + len(found))


def notes(data, model):
    """The mean of the recordings' F-scores. The settings were tuned on every other recording, from the first."""
    paths, rows = recordings(data / "ssvd"), []
    for path, measured in zip(paths, Meter.load(model).many(paths), strict=True):
        true = np.loadtxt(path.with_suffix(".txt"))[:, [0, 2]]
        found = np.column_stack([measured.notes["onset"], measured.notes["midi"]])
        rows.append([note_f_score(true, found), note_f_score(true, found, np.inf)])
    for half, scores in {"tuned on": np.array(rows[::2]), "held out": np.array(rows[1::2])}.items():
        for name, own in zip(("Notes", "Onsets alone"), scores.T, strict=True):
            yield f"{name}, F-score, {half}", figure(lambda index, own=own: own[index].mean(), len(own))


def solo(data, model):
    """How many recordings get modes, and how many pass the critics' check, which also refuses speech."""
    detector = Detector.load(model)
    folders = {
        name: recordings(data / name) for name in ("accompanied/backing", "accompanied/mixed", "gtsinger/spoken")
    }
    folders["solo singing"] = vocalset(data) + [path for name in SOLO for path in recordings(data / name)]

    def passes(path):
        try:
            return check_solo(Audio(path)) is not None
        except NotSoloSinging:
            return False

    def share(count, total):
        return f"{count} of {total} ({span(stats.binomtest(count, total).proportion_ci())})"

    for name, paths in folders.items():
        with_modes = sum(not isinstance(found, Exception) and bool(found) for found in detector.many(paths))
        yield f"{name}, with modes", share(with_modes, len(paths))
        yield f"{name}, passed to a critic", share(sum(map(passes, paths)), len(paths))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (noise, praat, notes, solo)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(jobs)}; all by default")
    parser.add_argument("--model", type=Path, help="the bundled one by default")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"no job named {min(unknown)}")
    for name in options.jobs or jobs:
        for title, value in jobs[name](options.data, options.model):
            print(f"{title}: {value}")
