import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, flags, song_corpus

from pmsing.data.synthetic.corpus import synthetic_folder
from singlab import code
from singlab.errors import InputError
from singlab.io.cache import Cache
from singlab.tables import runner
from singlab.tables.cli import run_table
from singlab.tables.jobs import Table
from singlab.tables.loading import load_table
from singlab.tables.render import Sheet

TABLE = """
title: Mine
seeds: [1, 2]
compare_with: plain
columns:
  - {name: Frames, value: [test.source.frame_accuracy, test.frame_accuracy], interval: true}
rows:
  - {name: plain, base: pnet_demo, paper: {Frames: "0.680"}}
"""
ADAPTED = "  - {name: adapted, base: apnet, from: plain}\n"
OWN_MODEL = """
from torch import nn
from singlab.registry import register

@register("test_frames")
class Frames(nn.Linear):
    def __init__(self, size: int) -> None:
        super().__init__(size, 4)

    def forward(self, x, padding):
        return super().forward(x).float().softmax(-1)
"""


def command(*words):
    return [sys.executable, ROOT / "recipes/tables/run.py", *words]


def table(text, keys):
    Path("mine.yaml").write_text(text)
    return Table(*load_table("mine.yaml", {key: str(value) for key, value in keys.items()}), Path("results/runs"))


def run_all(table):
    return [runner.run_job(table, index).folder for index in range(len(table.jobs))]


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("path", sorted(ROOT.glob("hparams/tables/*.yaml")), ids=lambda path: path.stem)
def test_every_bundled_table_is_sound(path, quick, request):
    bundled = Table(*load_table(str(path), {"data_folder": "PMSing"}), Path("runs"), quick)
    if path.stem == "pnet_ssl":  # whose encoders would be downloaded
        rows = [row.model_copy(update={"overrides": {}}) for row in bundled.spec.rows]
        own = bundled.spec.overrides | {"speech_encoder": str(request.getfixturevalue("whisper")[0])}
        bundled.spec = bundled.spec.model_copy(update={"rows": rows, "overrides": own})
    bundled.check()
    assert {bundled.settings(job).keys.data_folder for job in bundled.jobs} <= {Path("PMSing")}


def test_four_jobs_at_once_on_a_cold_cache_give_the_table_of_one(tiny):
    tiny = tiny | {"data_folder": song_corpus({"Ann": 25, "Bo": 3}), "source_singer": "Ann"}  # five test songs
    Path("mine.yaml").write_text(TABLE + ADAPTED)
    cold = ["mine.yaml", *flags(tiny | {"cache_folder": "cold"}), "--out=array"]
    jobs = [subprocess.Popen(command(*cold, f"--index={i}"), stderr=subprocess.PIPE, text=True) for i in range(4)]
    for job in jobs:
        assert job.wait() == 0, job.communicate()[1]
    run_table([*cold, "--collect"])
    run_all(table(TABLE + ADAPTED, tiny))
    run_table(["mine.yaml", *flags(tiny), "--collect"])
    array, single = (next(Path(out, "tables").glob("*.csv")).read_text() for out in ("array", "results"))
    assert array == single and len(list(Path("array/runs").rglob("results.json"))) == 4

    plain, adapted = csv.DictReader(single.splitlines())
    runs = [json.loads(path.read_text()) for path in Path("results/runs/pnet_demo").rglob("results.json")]
    values = [run["test"]["frame_accuracy"] for run in runs]
    assert [float(plain[key]) for key in ("mean", "deviation")] == pytest.approx(
        [np.mean(values), np.std(values, ddof=1)], abs=1e-6
    )
    assert float(plain["low"]) < np.mean(values) < float(plain["high"])
    assert float(adapted["difference"]) == pytest.approx(float(adapted["mean"]) - np.mean(values), abs=2e-6)
    assert (plain["corpus"], plain["paper"]) == ("data (songs)", "0.680")


def test_decoding_rows_and_other_tables_reuse_the_training(tiny, monkeypatch):
    (trained,) = run_all(table(TABLE, tiny | {"seeds": 1}))
    monkeypatch.setattr("singlab.training.brain.BaseBrain.train", None)
    rows = "  - {name: long, base: pnet_demo, overrides: {min_event_frames: 9999, tolerance: 0.3}}\n"
    both = table(TABLE.replace("Mine", "Another") + rows, tiny | {"seeds": 1})
    same, rescored = run_all(both)
    results = json.loads((rescored / "results.json").read_text())
    assert same == trained != rescored
    assert (results["test"]["tolerance"], results["test"]["deletions"]) == (0.3, results["test"]["events"])


def test_a_failed_row_stops_no_other_and_changed_code_or_labels_rerun(tiny, capsys):
    data = synthetic_folder(Cache(Path("own")), 0, 0.02)
    Path("my_model.py").write_text(OWN_MODEL)
    network = "network: !new:my_model.Frames {size: 192}"
    rows = "  - {name: broken, base: pnet_demo, overrides: {lr: 1e38}}\n"
    rows += f"  - {{name: own, base: pnet_demo, overrides: {{{network}}}}}\n"
    Path("mine.yaml").write_text(TABLE.replace("plain", "own", 1).split("  - {name: plain")[0] + rows)
    keys = {key: tiny[key] for key in ("cache_folder", "number_of_epochs", "device")} | {"data_folder": data}
    words = command("mine.yaml", "--seeds=1", "--import", "my_model.py", *flags(keys))
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and "broken, seed 1: failed (the" in done.stdout and "loss is nan" in done.stdout
    assert "| own | 0." in done.stdout

    def reused():
        sys.modules.pop("my_model", None)
        code._file.cache_clear()  # another test may have had a module of that name
        code._parse.cache_clear()
        with pytest.raises(InputError, match="incomplete"):
            run_table([*words[2:], "--collect"])
        return "own, seed 1: not run" not in capsys.readouterr().out

    Path("my_model.py").write_text(OWN_MODEL.replace("softmax(-1)", "softmax(2)"))
    assert not reused()
    Path("my_model.py").write_text("# a comment changes nothing\n" + OWN_MODEL)
    assert reused()
    manifest = data / "DM/PMSing_DM_corrected.json"
    manifest.write_text(manifest.read_text().replace('"B"', '"N"', 1))
    assert not reused()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("compare_with: plain", "compare_with: plane", "did you mean 'plain'"),
        ("interval:", "intervall:", "did you mean 'interval'"),
        ("base: pnet_demo", "base: pnet_demo, overrides: {depht: 3}", "row 'plain'.*did you mean 'depth'"),
        ("base: pnet_demo", "base: pnet_demo, from: nobody", "no row 'nobody'"),
        ("seeds:", "overrides: {data_foldr: x}\nseeds:", "did you mean 'data_folder'"),
    ],
)
def test_mistakes_are_found_before_any_training(old, new, cause):
    with pytest.raises(InputError, match=cause):
        table(TABLE.replace(old, new), {}).check()


BY_COLUMN = """
title: Mine
seeds: [1]
columns:
  - {name: MM, value: test.target.frame_accuracy, overrides: {target_singer: MM}}
  - {name: SF, value: test.target.frame_accuracy, overrides: {target_singer: SF}}
  - {name: SF from VF, value: test.target.frame_accuracy, overrides: {target_singer: SF, source_singer: VF}}
rows:
  - {name: trained, base: pnet_demo, hidden: true}
  - {name: kept, base: adapt, from: trained, overrides: {shift: false, number_of_epochs: 0}}
"""


def test_a_column_with_overrides_has_runs_of_its_own_and_shares_the_parents_that_it_leaves_alone(tiny):
    folders = run_all(own := table(BY_COLUMN, tiny))
    assert [folder.parts[-3] for folder in folders] == ["pnet_demo"] * 2 + ["adapt"] * 3
    from_dm, from_vf = (json.loads((folder / "results.json").read_text())["other_singers"] for folder in folders[:2])
    expected = [f"{scores['frame_accuracy']:.3f}" for scores in (from_dm["MM"], from_dm["SF"], from_vf["SF"])]
    sheet, gaps = runner.build_sheet(own, {})
    assert sheet.rows[1:] == [["kept", *expected]] and not gaps
    with pytest.raises(InputError, match="no row has the key 'target_singr'"):
        table(BY_COLUMN.replace("target_singer: MM", "target_singr: MM"), tiny)
    with pytest.raises(InputError, match="neither a sweep"):
        table(BY_COLUMN + "sweep: {lr: [0.1]}", tiny)


def test_table_1_and_the_list_of_jobs(tiny, capsys):
    run_table(["tables/pnet_table1", *flags(tiny)])
    printed = capsys.readouterr().out
    assert "| DM | 0:01:" in printed and "| Paper: DM | 0:38:27" in printed and "Corpus: synthetic" in printed
    run_table(["tables/pnet_table4", "--list"])
    assert capsys.readouterr().out.splitlines()[:7:6] == ["0\tP-Net, seed 1", "6\tAP-Net as printed, seed 1"]


def test_jobs_spread_over_the_visible_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert [slot["CUDA_VISIBLE_DEVICES"] for slot in runner.slots(table(TABLE, {}), None)] == ["3", "5"]
    for named in (
        table(TABLE, {"device": "cuda:1"}),
        table(TABLE.replace("paper:", "overrides: {device: 'cuda:1'}, paper:"), {}),
    ):
        assert runner.slots(named, None) == [{}]  # where cuda:1 is still the second GPU


def test_names_stay_text(tmp_path):
    sheet = Sheet("50% & more", [["Model", "F"], ["a|b_<i>", "1 ± 2"]], [], [["=1+1", -0.5]])
    markdown, spreadsheet, latex = (path.read_text() for path in sheet.write(tmp_path / "t"))
    assert r"| a\|b_\<i> | 1 ± 2 |" in markdown and spreadsheet == "'=1+1,-0.5\n"
    assert r"50\% \& more" in latex and r"a$|$b\_$<$i$>$ & 1 $\pm$ 2 \\" in latex


def test_a_sweep_has_a_row_for_each_combination_and_children_follow_their_parents():
    sweep = "sweep: {lr: [0.1, 0.2], depth: [1, 2], discriminator_width: [3]}\n"
    swept = table(sweep + TABLE + ADAPTED, {})
    settings = {job.row.name: swept.settings(job) for job in swept.jobs}
    assert len(settings) == 8 and settings["plain, lr=0.2, depth=1"].values["depth"] == 1
    child = swept.spec.row("adapted, lr=0.2, depth=1, discriminator_width=3")
    assert child.parent == "plain, lr=0.2, depth=1" and settings[child.name].keys.lr == 0.2
    with pytest.raises(InputError, match="sweep: no row has the key 'dpeth'"):
        table("sweep: {dpeth: [1]}" + TABLE, {})


def test_a_sweeps_best_row_is_chosen_on_validation(tiny, trained):
    keys = {key: tiny[key] for key in ("cache_folder", "device")} | {"seeds": 1, "number_of_epochs": 1, "lr": 1e-6}
    swept = table("sweep: {min_event_frames: [9999, 5]}" + TABLE, keys | {"pretrained": trained, "synthetic_size": 0.3})
    worse, better = (folder / "results.json" for folder in run_all(swept))
    results = json.loads(worse.read_text())
    assert results["valid"]["f_score"] == 0  # validated again under its own decoder
    results["test"] |= {"f_score": 1, "frame_accuracy": 1}
    worse.write_text(json.dumps(results))
    rows = runner.build_sheet(swept, {})[0].rows
    assert [row[0] for row in rows[1:]] == ["plain, min_event_frames=9999", "plain, min_event_frames=5 (best)"]
    assert float(rows[2][1]) == pytest.approx(json.loads(better.read_text())["valid"]["f_score"], abs=1e-3)
