"""The `tgcritic` command. Each subcommand imports what it needs, so that the light ones start at once."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from singlab.cli import Channel, Device, Imports, announce, import_files, make_app
from singlab.errors import InputError, Problems, console

app = make_app("tgcritic", "tgcritic_quick", "Singing quality of one unaccompanied voice, with no reference melody.")

Format = StrEnum("Format", ["csv", "json"])


@app.command()
def score(
    audio: Annotated[list[Path], Argument(help="Audio files, or folders to search.")],
    model: Annotated[Path, Option(metavar="DIR", help="A trained model: the model/ folder of a run.")],
    format_name: Annotated[Format, Option("--format", help="json adds the evaluation curve.")] = Format.csv,
    channel: Channel = None,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Rate recordings of one unaccompanied voice: A (Awesome), M (Mediocre) or I (Inferior), and 0 to 1."""
    from singlab.outputs import gather_audio, good_results

    files = gather_audio(audio)

    from singlab.delimited import format_table
    from tgcritic import Critic
    from tgcritic.evaluation import HEADER, prediction_row

    import_files(imports)
    critic, problems = Critic.load(model, device), Problems()
    announce(critic.model.corpora)
    results = good_results(files, critic.many(files, channel), problems)
    if format_name == "json":
        items = [{"path": str(p), **vars(a), "curve": [point._asdict() for point in a.curve]} for p, a in results]
        print(json.dumps(items, indent=2))
    else:
        sys.stdout.write(format_table([HEADER]))
        for path, assessment in results:
            sys.stdout.write(format_table([prediction_row(path, assessment)]))
    problems.raise_any()


@app.command()
def evaluate(
    ratings: Annotated[Path, Argument(help="A CSV of path with label or score, or an authors' sheet.")],
    predictions: Annotated[list[Path], Argument(help="CSVs from `tgcritic score` or from runs. They are pooled.")],
    thresholds: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Cut ratings that are scores into classes.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score predictions against listeners' ratings."""
    from tgcritic.evaluation import describe_scores, evaluate_files

    if thresholds and not thresholds[0] <= thresholds[1]:
        raise InputError("--thresholds: give the lower one first")
    scores = evaluate_files(ratings, predictions, thresholds)
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))


def main() -> None:
    with console():
        app()
