"""Times singlab beside a plain baseline, and prints the ratios. Run it on an idle machine.

    python benchmarks/run.py [JOB ...] [--size small|large] [--device=cpu] [--precision=fp32] [--cache_folder=DIR]

It uses a CUDA GPU if there is one. All of it takes about half an hour on 2 cores.
"""

import argparse
import sys

import inference_jobs
import training_jobs
from measure import in_new_process, matrix_rates

from singlab.errors import console
from singlab.io.text_table import aligned

JOBS = [training_jobs.preparation, training_jobs.phonation, training_jobs.quality]
JOBS += [inference_jobs.detection, inference_jobs.scoring, inference_jobs.metrics]


def main():
    jobs = {job.__name__: job for job in JOBS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(jobs)}; all by default")
    parser.add_argument("--size", choices=training_jobs.SIZES, help="both by default")
    for key in (names := ("device", "precision", "cache_folder")):
        parser.add_argument(f"--{key}", help="as in a recipe")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"no job named {min(unknown)}")
    keys = {key: value for key in names if (value := getattr(options, key))}
    device, hardware, precision, rates = in_new_process(matrix_rates, keys)
    keys["device"], sizes = device, [options.size] if options.size else list(training_jobs.SIZES)

    rows = [["Job", "Plain (s)", "singlab (s)", "Ratio", "Plain (MB)", "singlab (MB)", "GFLOP/s", "Of the matrix rate"]]
    for name in options.jobs or jobs:
        for title, plain, ours, trains in jobs[name](keys, device, sizes):
            rate = (ours.flops or plain.flops) / ours.seconds
            work = [f"{rate / 1e9:.0f}", f"{rate / rates[precision if trains else 'fp32']:.0%}"] if rate else ["", ""]
            times = [f"{plain.seconds:.3g}", f"{ours.seconds:.3g}", f"{plain.seconds / ours.seconds:.1f}×"]
            rows.append([title, *times, f"{plain.megabytes:.0f}", f"{ours.megabytes:.0f}", *work])
            print(*rows[-1], sep="  ", file=sys.stderr)
    matrix = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {name}" for name, rate in sorted(rates.items()))
    print(f"{aligned(rows)}\n\nSynthetic audio. {hardware}; training in {precision}. Matrix rate: {matrix}.")


if __name__ == "__main__":
    with console():
        main()
