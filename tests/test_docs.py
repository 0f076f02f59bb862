"""The files that the docs tell a reader to write, run as the docs say."""

import re
import sys
from pathlib import Path

import pytest
from helpers import ROOT, flags

from pmsing import Detector
from singlab.tables.cli import run_table
from singlab.training.experiment import run_recipe
from singlab.training.options import parse_options


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Each code block whose first line is a comment with its file's name."""
    folder = tmp_path_factory.mktemp("docs")
    for page in ROOT.glob("docs/*.md"):
        for text, name in re.findall(r"```\w+\n(# (\w+\.(?:py|yaml))\n.*?)```", page.read_text(), re.DOTALL):
            (folder / name).write_text(text)
    yield folder
    for path in folder.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize(
    ("yaml", "module"), [("entropy", "my_brain"), ("my_net", "my_model"), ("my_frontend", "my_frontend")]
)
def test_an_extension_is_one_yaml_and_one_file(examples, tiny, yaml, module):
    keys = {key: value for key, value in tiny.items() if yaml != "my_net" or key in ("cache_folder", "synthetic_size")}
    words = [str(examples / f"{yaml}.yaml"), "--import", str(examples / f"{module}.py"), "--quick", "--debug"]
    assert "Corpus: synthetic" in run_recipe(parse_options([*words, *flags(keys), "--output_folder=run"]))
    assert Detector.load("run-debug").model.provenance["yaml"] == f"{yaml}.yaml"


def test_the_first_ablations_table(examples, capsys):
    run_table([str(examples / "table.yaml"), "--import", str(examples / "my_brain.py"), "--list"])
    assert capsys.readouterr().out.splitlines()[-1] == "3\tEntropy, entropy_weight=0.5, seed 1"


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert anchor in anchors(page.parent / Path(path) if path else page), f"{page.name}: {path}#{anchor}"
