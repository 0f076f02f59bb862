"""Runs the CUDA tests, then times the papers' networks beside the plain loop, and prints a Markdown table.

    python benchmarks/gpu_check.py [--minutes 8] [--device cuda:N]
    python benchmarks/gpu_check.py --tiny --device cpu      # the same steps at a tiny size, to check this script

It needs no network. Each variant runs in a process of its own, so one that fails or overruns stops no other.
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import training_jobs as jobs
from measure import in_new_process, matrix_rates, seconds_of

from singlab.errors import InputError, console

ROOT = Path(__file__).parents[1]
MODELS = {"pnet": "P-Net epoch", "apnet": "AP-Net epoch", "tgcritic": "TG-Critic steps"}
COMPILED = {"compile": True, "compile_using_dynamic_shape_tracing": True}
VARIANTS = {  # the cheap ones first
    "plain, fp32": None,
    "plain, mixed": None,
    "singlab": {},
    "singlab, compiled": COMPILED,
    "singlab, CUDA graphs": COMPILED | {"compile_mode": "reduce-overhead"},
}
TESTS_SHARE = 0.4  # of the time. Meanwhile the data is prepared, and the compiler fills its cache.
SPARE_SECONDS = 5


def sizes(yaml, tiny, folder):
    """The keys of a model's run. At full size its network and batch are the paper's."""
    if yaml == "tgcritic":
        own = (
            {"batches_per_epoch": 1, "batch_size": 2, "widths": [4], "convs": 1} if tiny else {"batches_per_epoch": 20}
        )
        return own | jobs.critic_keys(folder / f"encoder{os.getpid()}")
    if yaml == "apnet":
        return {"pretrained": folder / "pnet_model"}
    return {"synthetic_size": 0.02, "depth": 2, "encoder_widths": [8]} if tiny else {}


def prepare(keys, tiny, folder):
    for yaml in MODELS:
        (recipe := jobs.make_recipe(yaml, keys, **sizes(yaml, tiny, folder))).prepare()
        jobs.leave_for_plain(recipe, folder)


def our_epochs(yaml, keys, own):
    with (run := (recipe := jobs.make_recipe(yaml, keys, number_of_epochs=1, **own)).plan()).claim():
        recipe.prepare()
        brain = recipe.make_brain(run)
        brain.train(recipe.loader("train"), recipe.loader("valid"))
        yield
        for epoch in itertools.count(2):
            yield brain._fit_train(brain.train_set, epoch, enable=False)


def epochs_of(yaml, variant, keys, tiny, folder):
    """A generator that trains for an epoch each time that it is asked. Every epoch ends with a wait for the device."""
    own = sizes(yaml, tiny, folder)
    if VARIANTS[variant] is not None:
        return our_epochs(yaml, keys, own | VARIANTS[variant] | {"output_folder": folder / f"run{os.getpid()}"})
    precision = "fp32" if variant == "plain, fp32" else keys["precision"]
    if yaml != "tgcritic":
        return jobs.plain_epochs(yaml, keys["device"], precision, folder)[0]
    steps, _ = jobs.plain_steps(yaml, keys["device"], precision, own.get("batch_size", 32), folder)
    return (list(itertools.islice(steps, own["batches_per_epoch"])) for _ in itertools.count())


def busy_seconds(job, device):
    """For how long at least one kernel or copy ran on the device."""
    from torch import profiler

    kind = "CPU" if device == "cpu" else "CUDA"
    with profiler.profile(activities=[getattr(profiler.ProfilerActivity, kind)]) as profile:
        job()
    events = [event for event in profile.events() if event.device_type.name == kind and not event.is_user_annotation]
    busy = covered = 0
    for start, end in sorted((event.time_range.start, event.time_range.end) for event in events):
        busy, covered = busy + max(end - max(start, covered), 0), max(covered, end)
    return busy / 1e6


def time_variant(yaml, variant, keys, tiny, folder):
    """Prints its figures as they come, so that a profiler that fails costs only its own column."""
    epochs = epochs_of(yaml, variant, keys, tiny, folder)
    # A CUDA graph is recorded when its batch length comes up for the second time, so the first epochs are slow.
    times = [seconds_of(lambda: next(epochs)) for _ in range(2 if tiny else 7)]
    timed = times[len(times) // 2 :]
    figures = {"seconds": sum(timed) / len(timed), "first": times[0]}
    print(json.dumps(figures), flush=True)
    print(json.dumps(figures | {"busy": busy_seconds(lambda: next(epochs), keys["device"]) / figures["seconds"]}))


class Child:
    """A command whose output goes to files in `folder`, and which ends with all that it has started."""

    def __init__(self, folder, *command):
        self.out, self.err = (tempfile.TemporaryFile("w+", dir=folder, errors="replace") for _ in range(2))  # noqa: SIM115
        self.process = subprocess.Popen(command, cwd=ROOT, stdout=self.out, stderr=self.err, start_new_session=True)

    def finish(self, deadline):
        """Its lines of output, and why it failed, if it did."""
        started, fault = time.monotonic(), None
        try:
            self.process.wait(max(deadline - started, 0))
        except subprocess.TimeoutExpired:
            fault = "out of time"
        finally:
            self.kill()
        self.out.seek(0), self.err.seek(0)
        lines, errors = self.out.read().splitlines(), self.err.read().strip().splitlines()
        if self.process.returncode and not fault:
            print(*errors[-30:], sep="\n", file=sys.stderr)
            causes = (
                [line for line in errors if "Error" in line or line.startswith("error:")] or lines or ["no message"]
            )
            fault = f"failed: {causes[-1].strip()[:100]}"
        return lines, fault

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def table(results, precision):
    """`results` has the figures and the fault of each model and variant."""
    rows = [["Job", "Variant", "Seconds", "Against plain fp32", "At equal precision", "Device busy", "First time (s)"]]
    rows.append(["---"] * len(rows[0]))
    for (yaml, variant), (figures, fault) in sorted(results.items(), key=lambda item: list(MODELS).index(item[0][0])):
        cells = [str(fault).replace("|", "/"), "", "", "", ""]
        if figures:
            plain = [results.get((yaml, name), ({}, None))[0] for name in list(VARIANTS)[:2]]
            ratios = [f"{own['seconds'] / figures['seconds']:.1f}×" if own else "" for own in plain]
            busy = f"{min(figures['busy'], 1):.0%}" if "busy" in figures else cells[0]
            cells = [f"{figures['seconds']:.3g}", *ratios, busy, f"{figures['first']:.1f}"]
        rows.append([MODELS[yaml], variant.replace("mixed", precision), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def check(options, folder, started):
    """Returns the report, and whether all went well."""
    seconds = 60 * options.minutes - SPARE_SECONDS
    device, hardware, precision, _ = in_new_process(matrix_rates, {"device": options.device})
    keys = {"device": device, "precision": precision, "cache_folder": str(folder / "cache")}
    with contextlib.ExitStack() as children:

        def start(*command):
            children.callback((child := Child(folder, sys.executable, *command)).kill)
            return child

        def start_job(*job):
            return start(__file__, "--job", json.dumps([job, keys, options.tiny, str(folder)]))

        tests = start("-m", "pytest", "-q", "-m", "cuda", "--tb=short", "-p", "no:cacheprovider")
        if fault := start_job().finish(started + seconds)[1]:
            raise InputError(f"preparing the synthetic corpora: {fault}")
        warming = [start_job(yaml, "singlab, compiled") for yaml in MODELS]
        test_lines, test_fault = tests.finish(started + TESTS_SHARE * seconds)
        if test_fault:
            print(*test_lines, sep="\n", file=sys.stderr)
        for child in warming:
            child.finish(started + TESTS_SHARE * seconds)

        results, pending = {}, [(yaml, variant) for variant in VARIANTS for yaml in MODELS]
        for done, job in enumerate(pending):
            print(f"Timing {MODELS[job[0]]}: {job[1]}", file=sys.stderr)
            now = time.monotonic()  # most need less than an even share of the time, so each may take two
            lines, fault = start_job(*job).finish(
                now + (started + seconds - now) * min(2 / (len(pending) - done + 1), 1)
            )
            figures = [line for line in lines if line.startswith("{")]
            results[job] = json.loads(figures[-1]) if figures else {}, fault

    size = "a tiny size, whose figures mean nothing" if options.tiny else "the papers' size"
    notes = [f"{hardware}, {precision}. Synthetic audio, {size}. CUDA tests: {test_fault or test_lines[-1]}."]
    faults = [test_fault, *(fault for _, fault in results.values())]
    if "out of time" in faults:
        notes.append("What has been compiled is kept, so a second run gets further; or pass --minutes.")
    return "\n\n".join([table(results, precision), *notes]), not any(faults)


def main():
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=8, help="the most that it takes")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        job, keys, tiny, folder = json.loads(options.job)
        (time_variant if job else prepare)(*job, keys, tiny, Path(folder))
        return
    with tempfile.TemporaryDirectory() as scratch:
        report, passed = check(options, Path(scratch), started)
    print(report)
    sys.exit(not passed)


if __name__ == "__main__":
    with console():
        main()
