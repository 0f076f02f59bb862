"""A recipe's command line. Unlike SpeechBrain's, it takes no abbreviations and passes every key to the YAML."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from singlab.errors import InputError
from singlab.training.run_options import FLAGS, INSTEAD, refusal


@dataclass(frozen=True)
class Options:
    yaml: str
    overrides: dict[str, str]  # as typed
    imports: list[Path]
    prepare_only: bool = False
    test_only: bool = False
    quick: bool = False
    allow_changed_code: bool = False


def split_overrides(parser: argparse.ArgumentParser, argv: Sequence[str]) -> tuple[argparse.Namespace, dict[str, str]]:
    """Parses the options that `parser` knows, and returns the rest, `--key=value` or `--key value`, as typed."""
    parser.add_argument(
        "--import",
        dest="imports",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="run a Python file that defines your own model or corpus",
    )
    known: list[str] = []
    overrides: dict[str, str] = {}
    words = list(argv)
    while words:
        word = words.pop(0)
        option, equals, value = word.partition("=")
        if not word.startswith("--") or option in parser._option_string_actions:
            known.append(word)
        elif option[2:] in FLAGS and not equals:
            overrides[option[2:]] = words.pop(0) if words and words[0].lower() in ("true", "false") else "true"
        elif option[2:] in INSTEAD and not equals and not (words and words[0][0].isdigit()):
            raise InputError(f"{word}: {refusal(option[2:])}")
        elif equals or (words and not words[0].startswith("--")):
            overrides[option[2:]] = value if equals else words.pop(0)
        else:
            raise InputError(f"{word}: unknown option; a YAML key is set as --key=value")
    return parser.parse_args(known), overrides


def parse_options(argv: Sequence[str], prog: str | None = None) -> Options:
    parser = argparse.ArgumentParser(
        prog,
        usage="%(prog)s YAML [--key=value ...] [--quick] [--debug] [--prepare_only | --test_only] [--import FILE]",
        description="Prepares the data, trains, tests and saves a model. Run it again to resume.",
        epilog="--key=value overrides any top-level key of the YAML, such as --data_folder=DIR. "
        "SpeechBrain's --debug, --debug_batches, --debug_epochs, --grad_accumulation_factor, --noprogressbar, "
        "--precision, --eval_precision, --max_grad_norm, --device and --compile are such keys.",
        allow_abbrev=False,
    )
    parser.add_argument("yaml", metavar="YAML", help="a file, or the name of one of singlab's, such as pnet")
    parser.add_argument("--quick", action="store_true", help="apply the YAML's quick: settings, a size for 2 cores")
    parser.add_argument("--allow_changed_code", action="store_true", help="go on in a folder that other code began")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--prepare_only", action="store_true", help="check the data and fill the cache")
    only.add_argument("--test_only", action="store_true", help="test the run's best checkpoint")
    known, overrides = split_overrides(parser, argv)
    return Options(overrides=overrides, **vars(known))
