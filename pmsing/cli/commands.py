"""The `pmsing` command. Each subcommand imports what it needs, so that the light ones start at once."""

import json
import math
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pmsing.labels import MODES, checked_labels, vocabulary
from singlab.cli import Channel, Device, Force, Imports, Recordings, Report, check_new_file, import_files, make_app
from singlab.errors import InputError, Problems, console

app = make_app("pmsing", "pnet", "Phonation modes (breathy, neutral, pressed) and measures of one unaccompanied voice.")

Format = StrEnum("Format", ["csv", "json", "audacity", "textgrid", "audition"])
Per = StrEnum("Per", ["frame", "note", "file"])
Rule = StrEnum("Rule", ["paper", "released"])
LabelMap = Annotated[
    list[str] | None,
    Option("--label", metavar="TEXT=LABEL", help="Another spelling, such as belt=pressed. May be repeated."),
]
THREE_MODES = ",".join(MODES)
Labels = Annotated[str, Option("--labels", metavar="A,B,...", help="The classes, besides rest.")]
Model = Annotated[Path, Option(metavar="DIR", help="A run's model/ folder, or hf://user/repo.")]
ModelOrBundled = Annotated[
    Path | None, Option(metavar="DIR", help="A run's model/ folder, or hf://user/repo. By default, the bundled one.")
]


def _labels(text: str) -> tuple[str, ...]:
    return checked_labels([label.strip() for label in text.strip("[]").split(",")])


def _label_map(pairs: list[str] | None) -> dict[str, str]:
    if wrong := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f"--label {wrong[0]}: expected TEXT=LABEL, such as belt=pressed")
    return {text: label for text, _, label in (pair.rpartition("=") for pair in pairs or [])}


@app.command()
def detect(
    audio: Recordings,
    model: ModelOrBundled = None,
    format_name: Annotated[Format, Option("--format", case_sensitive=False)] = Format.csv,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a file per recording here.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that --out already holds.")] = False,
    channel: Channel = None,
    report: Report = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="True segments, for the report to mark errors; or a folder of them.")
    ] = None,
    label: LabelMap = None,
    force: Force = False,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Find the phonation segments in recordings of one unaccompanied voice."""
    from singlab.io.outputs import gather_audio

    files = gather_audio(audio)
    several = len(audio) > 1 or audio[0] not in files  # a folder
    if several and out is None and format_name not in ("csv", "json"):
        raise InputError(f"--format {format_name} holds one recording; add --out DIR for several")
    if out is not None and out.is_file():
        raise InputError(f"{out}: --out takes a folder, and this is a file")
    if reference is not None and report is None:
        raise InputError("--reference marks errors in a report: add --report PAGE, or use pmsing evaluate")

    from pmsing.cli import detect as command
    from pmsing.cli.listening import Listening

    job = Listening(files, model, report, channel, force, device, imports)
    if report is None:
        results = job.detections()
    else:
        read_reference = command.reference_reader(reference, files, vocabulary(_label_map(label), job.model.modes))
        results = ((path, measured.detection) for path, measured in job.measurements(read_reference))
    if out is not None:
        command.write_files(results, command.targets_in(out, files, format_name), format_name, overwrite, job.problems)
    else:
        (command.print_many if several else command.print_one)(results, format_name)
    job.problems.raise_any()


@app.command()
def measure(
    audio: Recordings,
    per: Annotated[Per, Option(case_sensitive=False, help="What a row stands for.")] = Per.note,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the CSV here, and not to standard output.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file that --out names.")] = False,
    report: Report = None,
    model: ModelOrBundled = None,
    channel: Channel = None,
    force: Force = False,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Measure pitch, notes, vibrato, pressedness, CPP, HNR and H1-H2 in recordings of one unaccompanied voice."""
    from pmsing.cli.listening import Listening
    from pmsing.cli.measure import write_table
    from singlab.io.outputs import gather_audio

    files = gather_audio(audio)
    if out is not None:
        check_new_file(out, ".csv", overwrite)
    job = Listening(files, model, report, channel, force, device, imports)
    write_table(job.measurements(), per.value, out)
    job.problems.raise_any()


@app.command()
def evaluate(
    reference: Annotated[Path, Argument(help="The true segments: an annotation file, or a folder of them.")],
    estimate: Annotated[Path, Argument(help="The detected segments, likewise.")],
    rule: Annotated[
        Rule, Option(help="The paper's matching rule, or the lenient one of the authors' released code.")
    ] = Rule.paper,
    tolerance: Annotated[
        float | None,
        Option(min=0, metavar="S", help="Seconds: 0.1 for the paper's rule, 0.25 for the released."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    dcase: Annotated[bool, Option("--dcase", help="Add sed_eval's standard figures.")] = False,
    picture: Annotated[Path | None, Option("--confusion", metavar="PNG", help="Draw the confusion matrices.")] = None,
    labels: Labels = THREE_MODES,
    label: LabelMap = None,
) -> None:
    """Score detected segments against true ones."""
    from pmsing.cli.evaluate import describe_scores, read_pairs
    from singlab.metrics import TOLERANCE, tally
    from singlab.metrics.confusion import confusion
    from singlab.metrics.dcase import dcase_scores

    if tolerance is not None and not math.isfinite(tolerance):
        raise InputError(f"--tolerance: expected seconds, not {tolerance}")
    if picture is not None and picture.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{picture}: --confusion takes the name of a picture, which ends in .png, .pdf or .svg")
    modes = _labels(labels)
    pairs = read_pairs(reference, estimate, vocabulary(_label_map(label), modes))
    scores = tally(pairs, modes, rule.value, tolerance).scores()
    collar = scores["tolerance"] if rule == "paper" else TOLERANCE["paper"]
    scores["confusion"] = confusion(pairs, modes, collar)
    if dcase:
        scores["dcase"] = dcase_scores(pairs, modes, collar)
    if picture is not None:
        from pmsing.plots import plot_confusion

        plot_confusion(picture, f"{estimate.name} against {reference.name}", {"All": scores["confusion"]})
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))


@app.command()
def adapt(
    folder: Annotated[Path, Argument(help="A few minutes of one singer, best in every mode. It needs no labels.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the adapted model.")],
    model: Model,
    device: Device = "auto",
    imports: Imports = None,
) -> None:
    """Adapt a model to one singer's voice and microphone."""
    from pmsing import Detector
    from pmsing.cli.adapt import adapt_to_folder

    import_files(imports)
    adapt_to_folder(Detector.load(model, device), folder, out)
    print(out)


@app.command()
def example(
    out: Annotated[Path, Argument(metavar="FILE.wav", help="The recording to write.")],
    picture: Annotated[Path | None, Option(metavar="FILE.png", help="Also draw what is found in it.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace these files if they exist.")] = False,
) -> None:
    """Write a phrase by a synthetic singer, to try the other commands on."""
    check_new_file(out, ".wav", overwrite)
    if picture is not None:
        check_new_file(picture, ".png", overwrite)

    from pmsing.cli.example import write_example

    write_example(out, picture)
    print(*filter(None, [out, picture]), sep="\n")


@app.command()
def export(
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    model: ModelOrBundled = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file that --out names.")] = False,
    imports: Imports = None,
) -> None:
    """Write a model as one ONNX graph, from a waveform of any length to each frame's probabilities."""
    from pmsing.cli.export import export_to_file

    check_new_file(out, ".onnx", overwrite)
    import_files(imports)
    export_to_file(model, out)
    print(out)


@app.command()
def check(
    folder: Annotated[Path, Argument(metavar="DIR", help="What you would give as data_folder.")],
    labels: Labels = THREE_MODES,
    label: LabelMap = None,
    imports: Imports = None,
) -> None:
    """Check every recording and annotation of a corpus, and describe it."""
    from pmsing.data.corpus import copies_among, describe_copies, missing_modes, statistics_table
    from pmsing.data.loading import load_corpus
    from singlab.io.cache import Cache
    from singlab.io.text_table import aligned

    import_files(imports)
    modes = _labels(labels)
    with tempfile.TemporaryDirectory() as scratch:
        corpus = load_corpus(folder, Cache(Path(scratch)), _label_map(label), labels=modes)
    utterances, problems = sorted(corpus.utterances, key=lambda u: (len(u.song), u.id)), Problems()
    problems.messages += describe_copies(utterances, copies_among(utterances))
    remarks = [f"no {' or '.join(missing)} singing"] if (missing := missing_modes(utterances, modes)) else []
    remarks += [f"{len(problems.messages)} copied recording(s)"] * bool(problems.messages)
    if damaged := {u.recording.path for u in utterances if u.recording.faults}:
        remarks.append(f"{len(damaged)} recording(s) with sound missing or skipped")
    print(f"{corpus.name}: {'; '.join(remarks) or 'no problems'}\n{aligned(statistics_table(corpus.utterances))}")
    for singer in corpus.singers:
        if (lacking := missing_modes([u for u in utterances if u.singer == singer], modes)) != missing:
            print(f"{singer} has no {' or '.join(lacking)} singing")
    problems.raise_any("Training leaves copies out. Delete them, or put the right recordings in their place.")


def main() -> None:
    with console():
        app()
