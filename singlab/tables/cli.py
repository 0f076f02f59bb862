"""The table runner's command line."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from singlab.errors import InputError, console
from singlab.training.options import split_overrides

logger = logging.getLogger("singlab.tables")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Trains what a table lacks, and writes it as Markdown, CSV and LaTeX. Run it again to resume.",
        epilog="--seeds=1,2 replaces the table's seeds. Any other --key=value, such as --data_folder=DIR, goes to "
        "every row whose YAML has the key.",
        allow_abbrev=False,
    )
    parser.add_argument("table", metavar="YAML", help="a file, or one of singlab's, such as tables/pnet_table2")
    parser.add_argument("--quick", action="store_true", help="use each model's small settings, for 2 cores")
    parser.add_argument("--out", type=Path, default=Path("results"), metavar="DIR", help="holds runs/ and tables/")
    parser.add_argument("--jobs", type=int, metavar="N", help="runs at once; by default one per GPU")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--list", action="store_true", help="print each job's index, for a job array")
    mode.add_argument("--index", type=int, metavar="N", help="run one job")
    mode.add_argument("--collect", action="store_true", help="write the table from the finished runs")
    return parser


def run_table(argv: Sequence[str]) -> None:
    options, overrides = split_overrides(_parser(), argv)
    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs: expected 1 or more, not {options.jobs}")

    from singlab.io.files import digest
    from singlab.plugins import import_file
    from singlab.tables import runner
    from singlab.tables.jobs import Table
    from singlab.tables.loading import load_table

    for path in options.imports:
        import_file(path)
    table = Table(*load_table(options.table, overrides), options.out / "runs", options.quick)
    if options.index is not None:
        print(runner.run_job(table, options.index).folder)
        return
    table.check()
    if options.list:
        print("".join(f"{index}\t{job}\n" for index, job in enumerate(table.jobs)), end="")
        return
    # A table on another corpus, or at another size, must not replace this one.
    changes = {key: value for key, value in overrides.items() if key not in ("cache_folder", "device", "num_workers")}
    name = table.path.stem + "-quick" * options.quick + (f"-{digest(changes)[:6]}" if changes else "")
    stem, failures = options.out / "tables" / name, {}
    if not options.collect and table.jobs:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the jobs end with the runner
        failures = runner.run_missing(table, argv, stem.with_name(f"{name}-logs"), options.jobs)
    sheet, gaps = runner.build_sheet(table, failures)
    print(sheet.markdown(), end="")
    logger.info("Written: %s", ", ".join(map(str, sheet.write(stem))))
    if gaps:
        raise InputError(f"the table is incomplete: {gaps[0]}" + f", and {len(gaps) - 1} more" * (len(gaps) > 1))


if __name__ == "__main__":
    with console():
        run_table(sys.argv[1:])
