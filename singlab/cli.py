"""What the `pmsing` and `tgcritic` commands share. Nothing here imports torch."""

import gc
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import singlab
from singlab.allocator import keep_freed_memory
from singlab.errors import InputError, naming

logger = logging.getLogger(__name__)

Imports = Annotated[
    list[Path] | None, Option("--import", metavar="FILE", help="A Python file with your own model or corpus.")
]
Recordings = Annotated[list[Path], Argument(help="Audio files, or folders to search.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Report = Annotated[Path | None, Option(metavar="PAGE", help="Also write an HTML page, or an index of several.")]
Force = Annotated[bool, Option("--force", help="Go on even with what is not solo singing.")]
Channel = Annotated[int | None, Option(min=1, help="Use this channel, from 1, and not the mean.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"singlab {singlab.__version__}")
        raise typer.Exit


def make_app(name: str, example_yaml: str, description: str) -> typer.Typer:
    """A command that has its `train` and `table` subcommands."""
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def options(
        version: bool = Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
    ) -> None:
        pass

    @app.command(
        help=f"Train and test a model: {name} train {example_yaml} [--key=value ...].",
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        add_help_option=False,
    )
    def train(context: typer.Context) -> None:
        from singlab.training.options import parse_options

        options = parse_options(context.args, f"{name} train")

        from singlab.training.experiment import run_recipe

        print(run_recipe(options))

    @app.command(
        help=f"Train what a table lacks, and write it: {name} table YAML [--key=value ...].",
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        add_help_option=False,
    )
    def table(context: typer.Context) -> None:
        from singlab.tables.cli import run_table

        run_table(context.args)

    return app


@contextmanager
def loading() -> Iterator[None]:
    """Importing torch makes a million lasting objects. Searching them for garbage, then and at exit, takes 0.5 s."""
    keep_freed_memory()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_files(paths: Sequence[Path] | None) -> None:
    for path in paths or []:
        from singlab.plugins import import_file

        import_file(path)


def announce(corpora: Sequence[str]) -> None:
    logger.info("Model trained on: %s", ", then ".join(corpora) or "an unknown corpus")


def check_new_file(path: Path, suffix: str, overwrite: bool) -> None:
    """Before any work is done."""
    with naming(path):
        if path.suffix.lower() != suffix or path.is_dir():
            raise InputError(f"{path}: expected the name of the file to write, which ends in {suffix}")
        if path.exists() and not overwrite:
            raise InputError(f"{path}: exists already and is left as it is; pass --overwrite to replace it")
