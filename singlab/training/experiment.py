"""From a recipe's command line to its checked corpus and its claimed run folder."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from singlab.code import code_hashes, script_hash
from singlab.device import pick_device
from singlab.errors import InputError, console
from singlab.plugins import import_file
from singlab.training import distributed
from singlab.training.brain import BaseBrain
from singlab.training.options import Options, parse_options
from singlab.training.recipe import Recipe
from singlab.training.run import Run
from singlab.training.settings import load_settings
from singlab.training.yaml_tree import Typed, find_yaml, read_tree, tag_of

Kind = TypeVar("Kind", bound=Recipe)

# The hashes of the scripts in `recipes/`. As shipped they take the steps that `Recipe.execute` takes, and so share
# its run folders. An edited script is part of its run's code. A test prints the hash of one that has changed.
SHIPPED_SCRIPTS = {"d59927993569c688", "0724d7701cd60d05", "c1be4c7a6263e6be", "d432f1c368be45a9", "95fd5d8bccff22a3"}


@contextmanager
def _opened(options: Options, in_a_script: bool = False) -> Iterator[tuple[Recipe, Run | None]]:
    """The recipe, and its claimed run unless only the cache is to be filled."""
    for path in options.imports:
        import_file(path)
    typed = {key: Typed(value) for key, value in options.overrides.items()}
    settings = load_settings(options.yaml, typed, options.quick)
    with distributed.joined(pick_device(settings.keys.device)):
        recipe: Recipe = distributed.main_first(lambda: settings.recipe(settings))
        if options.prepare_only:
            yield recipe, None
            return
        edited = in_a_script and script_hash() not in {None, *SHIPPED_SCRIPTS}
        run = recipe.plan(script=code_hashes([], ["__main__"]) if edited else None)
        run = replace(run, allow_changed_code=options.allow_changed_code, test_only=options.test_only)
        distributed.on_main(run.clear_if_debug)
        recipe.check_run(run)
        with run.claim():
            yield recipe, run


def _all_steps(recipe: Recipe, run: Run | None) -> str:
    if run is None:
        distributed.on_main(recipe.prepare)
        return f"Prepared {recipe.corpus} in {recipe.keys.cache_folder}"
    return recipe.report(run, recipe.execute(run))


def run_recipe(options: Options) -> str:
    """Does what a recipe's command line asks, and returns what to tell the user."""
    with _opened(options) as (recipe, run):
        text = _all_steps(recipe, run)
    return "" if distributed.rank() else text


def report(recipe: Recipe, run: Run, results: Mapping[str, Any]) -> None:
    """Prints the scores, and where the results and the model lie."""
    if not distributed.rank():
        print(recipe.report(run, results))


@contextmanager
def experiment(
    kind: type[Kind], brain: type[BaseBrain], argv: Sequence[str] | None = None
) -> Iterator[tuple[Kind, Run]]:
    """Reads the command line and the YAML, checks and divides the corpus, and claims the run folder.

    `kind` is the recipe whose steps the script takes, and `brain` trains unless the YAML names another. The program
    ends here if there are no such steps to take: under `--prepare_only`, for a finished run without checkpoints, or
    once a YAML whose recipe has steps of its own has been run. A user's error ends it with a message.
    """
    with console():
        options, own_brain = parse_options(sys.argv[1:] if argv is None else argv), brain is not kind.Brain
        if own_brain:
            options = _with_brain(options, brain)
        with _opened(options, in_a_script=True) as (recipe, run):
            if run is None or not isinstance(recipe, kind) or type(recipe).train is not kind.train:
                _exit_with(_all_steps(recipe, run))
            if (results := recipe.stored_results(run)) is not None:
                _exit_with(recipe.report(run, results))
            yield recipe, run


def _with_brain(options: Options, brain: type[BaseBrain]) -> Options:
    """A script's own Brain becomes the YAML's, so that its keys are known and the run folder records it."""
    name = f"!name:{brain.__module__}.{brain.__qualname__}"
    stated = options.overrides.get("brain") or tag_of(read_tree(find_yaml(options.yaml))[0].get("brain"))
    bases = [f"!name:{base.__module__}.{base.__qualname__}" for base in brain.__mro__]
    if stated and stated not in bases:
        raise InputError(f"{options.yaml}: names the Brain {stated[6:]}, so the script's must be a subclass of that")
    return replace(options, overrides=options.overrides | {"brain": name})


def _exit_with(text: str) -> NoReturn:
    if not distributed.rank():
        print(text)
    raise SystemExit(0)
