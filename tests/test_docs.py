"""The files that the docs tell a reader to write, run as the docs say."""

import inspect
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT, encode, flags, run_docstring
from typer.testing import CliRunner

import pmsing
import singlab
import tgcritic
from pmsing import Detector
from pmsing.cli.commands import app
from pmsing.cli.example import example_phrase
from pmsing.models import Frontend
from singlab.io.audio import Audio, write_wav
from singlab.registry import register
from singlab.tables.cli import run_table
from singlab.training.experiment import run_recipe
from singlab.training.options import parse_options
from singlab.voice.augmentation import Augmentation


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


@pytest.fixture
def recordings(critic):
    """The files that the examples name."""
    samples = example_phrase()[0]
    encode(Path("song.m4a"), samples, 16000, "aac")
    for name in ("song.wav", "a.wav", "b.wav", "students/Ann/take.wav"):
        write_wav(Path(name), samples, 16000)
    Path("RUN").symlink_to(critic)


def test_the_python_examples_run(recordings):
    """Those of deploying.md run with the tests of the export."""
    pages = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if page.name != "deploying.md"]
    blocks = [
        (page, text) for page in pages for text in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    scripts = [(page, text) for page, text in blocks if not re.match(r"# \w+\.py\n", text)]
    assert len(scripts) >= 4
    for page, text in scripts:
        exec(compile(text, page.name, "exec"), {})


def test_each_public_name_has_an_example_that_runs(recordings):
    exported = [getattr(package, name) for package in (singlab, pmsing, tgcritic) for name in package.__all__]
    methods = [Detector.load, Detector.__call__, Detector.many]
    for thing in [*filter(callable, exported), *methods, Audio, Augmentation, Frontend, register]:
        run_docstring(thing)
        is_plain_error = thing in (singlab.InputError, tgcritic.TooLittleSinging)
        assert is_plain_error or re.search("(Parameters|Attributes)\n---", inspect.getdoc(thing)), thing


def test_the_readmes_first_commands():
    block = next(text for text in (ROOT / "README.md").read_text().split("```")[1::2] if "pmsing example" in text)
    for line in block.strip().splitlines():
        name, *arguments = shlex.split(line, comments=True)
        assert name == "pmsing" and CliRunner().invoke(app, arguments).exit_code == 0, line
    assert Path("song.html").exists() and Path("song.png").exists()
    assert isinstance(CliRunner().invoke(app, ["example", "song.wav"]).exception, singlab.InputError)


def test_one_version_stands_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert CliRunner().invoke(app, ["--version"]).stdout == f"singlab {version}\n"
    assert f"version: {version}\n" in (ROOT / "CITATION.cff").read_text()
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {version}\n")


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            if path and not path.endswith(".md"):
                assert (page.parent / path).exists(), f"{page.name}: {path}"
                continue
            assert anchor in anchors(page.parent / Path(path) if path else page), f"{page.name}: {path}#{anchor}"
