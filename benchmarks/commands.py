"""Times the commands as a user runs them, from a cold start, with their peak memory. Linux only.

    python benchmarks/commands.py PHONATION_MODEL [QUALITY_MODEL]

The audio is the synthetic corpus's source singer, repeated to length.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from pmsing.data.synthetic import synthetic_folder
from singlab.cache import Cache
from singlab.text_table import aligned


def join(sources, path, seconds):
    with wave.open(str(path), "wb") as joined:
        joined.setparams((1, 2, 48_000, 0, "NONE", ""))
        for source in itertools.cycle(sources):
            with wave.open(str(source)) as part:
                joined.writeframes(part.readframes(seconds * 48_000 - joined.tell()))
            if joined.tell() >= seconds * 48_000:
                break
    return path


def timed(title, program, *arguments):
    started = time.perf_counter()
    command = [Path(sys.executable).with_name(program), *arguments]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    return [title, f"{time.perf_counter() - started:.2f}", f"{usage.ru_maxrss / 1e3:.0f}", str(status >> 8)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("phonation")
    parser.add_argument("quality", nargs="?")
    options = parser.parse_args()
    utterances = sorted(synthetic_folder(Cache(Path("cache"))).glob("DM/*.wav"))
    with tempfile.TemporaryDirectory() as scratch:
        lengths = {"10 s": 10, "12 min": 720, "2 h": 7200}
        inputs = {name: [join(utterances, Path(scratch, f"{s}.wav"), s)] for name, s in lengths.items()}
        inputs[f"{len(utterances)} files"] = utterances
        (events := Path(scratch, "events.csv")).write_text("".join(f"{i},{i}.5,B\n" for i in range(10_000)))
        rows = [["Command", "Seconds", "Peak MB", "Exit status"], timed("pmsing --help", "pmsing", "--help")]
        rows.append(timed("pmsing evaluate, 10,000 events", "pmsing", "evaluate", events, events))
        for program, verb, model in (("pmsing", "detect", options.phonation), ("tgcritic", "score", options.quality)):
            for name, files in inputs.items() if model else ():
                rows.append(timed(f"{program} {verb}, {name}", program, verb, *files, "--model", model))
    print(aligned(rows))
