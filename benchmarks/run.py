"""Times singlab beside a plain baseline, and prints the ratios. Run it on an idle machine.

    python benchmarks/run.py [JOB ...] [--size small|large] [--device=cpu] [--precision=fp32] [--cache_folder=DIR]

It uses a CUDA GPU if there is one. All of it takes about half an hour on 2 cores.
"""

import argparse
import sys

import data_jobs
import inference_jobs
import training_jobs
from measure import in_new_process, matrix_rates

from singlab.errors import console
from singlab.io.text_table import aligned

JOBS = [data_jobs.preparation, data_jobs.loading]
JOBS += [training_jobs.phonation, training_jobs.quality, training_jobs.convergence]
JOBS += [inference_jobs.detection, inference_jobs.measuring, inference_jobs.scoring, inference_jobs.metrics]
HEADER = ["Job", "Plain (s)", "singlab (s)", "Ratio", "At equal precision", "Peak MB, plain / singlab", "GFLOP/s"]


def cells(row):
    title, plain, ours, mixed = row
    ratios = [f"{own.seconds / ours.seconds:.1f}×" for own in (plain, mixed or plain)]
    memory = f"{plain.megabytes:.0f} / {ours.megabytes:.0f}" if ours.megabytes else ""
    rate = (ours.flops or plain.flops) / ours.seconds
    work = f"{rate / 1e9:.0f}" if rate else ""
    return [title, f"{plain.seconds:.3g}", f"{ours.seconds:.3g}", *ratios, memory, work]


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
    keys |= {"device": device, "precision": precision}

    rows = [HEADER]
    for name in options.jobs or jobs:
        for row in jobs[name](keys, [options.size] if options.size else list(training_jobs.SIZES)):
            rows.append(cells(row))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    matrix = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {name}" for name, rate in sorted(rates.items()))
    print(f"{aligned(rows)}\n\nSynthetic audio. {hardware}; training in {precision}. Matrix rate: {matrix}.")


if __name__ == "__main__":
    with console():
        main()
