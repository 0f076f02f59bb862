"""The `tgcritic` command. Each subcommand imports what it needs, so that the light ones start at once."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from singlab.cli import Channel, Device, Force, Imports, Recordings, Report, announce, import_files, loading, make_app
from singlab.errors import InputError, Problems, console

if TYPE_CHECKING:
    from singlab.report import Findings, ReportWriter

app = make_app("tgcritic", "tgcritic_quick", "Singing quality of one unaccompanied voice, with no reference melody.")

Format = StrEnum("Format", ["csv", "json"])


def _phonation_lane(folder: Path, device: str, force: bool, writer: "ReportWriter") -> Callable[[Path], "Findings"]:
    """The one place where this package uses `pmsing`."""
    from pmsing import Meter
    from pmsing.report import measured_findings

    meter = Meter.load(folder, device)
    writer.name_model("Phonation", folder, meter.model.corpora)
    return lambda path: measured_findings(meter(path, channel=writer.channel, force=force), meter.model.provenance)


@app.command()
def score(
    audio: Recordings,
    model: Annotated[Path, Option(metavar="DIR", help="A run's model/ folder, or hf://user/repo.")],
    format_name: Annotated[
        Format, Option("--format", help="json adds the reasons and the evaluation curve.")
    ] = Format.csv,
    channel: Channel = None,
    report: Report = None,
    phonation_model: Annotated[
        Path | None, Option(metavar="DIR", help="A pmsing model, whose segments join the report.")
    ] = None,
    force: Force = False,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Rate recordings of one unaccompanied voice: A (Awesome), M (Mediocre) or I (Inferior), and 0 to 1."""
    from singlab.io.outputs import gather_audio, good_results
    from singlab.report import ReportWriter

    files = gather_audio(audio)

    if phonation_model is not None and report is None:
        raise InputError("--phonation-model adds a lane to a report: add --report PAGE")
    writer = report and ReportWriter(report, files, channel)

    with loading():
        from tgcritic import Critic
        from tgcritic.cli import score as score_command

    import_files(imports)
    critic, problems, phonation = Critic.load(model, device), Problems(), None
    critic.explains = format_name == "json" or report is not None
    announce(critic.model.corpora)
    results = good_results(files, critic.many(files, channel, force=force), problems)
    if writer:
        writer.name_model("Quality", model, critic.model.corpora)
        if phonation_model is not None:
            phonation = _phonation_lane(phonation_model, device, force, writer)
        results = score_command.with_pages(results, writer, phonation, problems)
    (score_command.print_json if format_name == "json" else score_command.print_csv)(results)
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
