import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import make_recipe, train

from singlab.errors import InputError, Problems
from singlab.tables.collect import Collected
from singlab.tables.loading import load_table
from tgcritic.annotation.forests import decide, select
from tgcritic.data.metadata import read_numbers
from tgcritic.data.ratings import read_ratings
from tgcritic.figures import accuracy_by_round
from tgcritic.training import CriticRecipe


def ratings(folder):
    return [path.read_text() for path in sorted(Path(folder).glob("round_*/ratings.csv"))]


def relabel(path, names):
    rotated = {"A": "M", "M": "I", "I": "A"}
    rows = [line.split(",") for line in Path(path).read_text().splitlines()]
    Path(path).write_text("".join(f"{p},{rotated[label] if p in names else label},{s}\n" for p, label, s in rows))


def test_scrambling_the_held_out_labels_changes_no_training_label(annotation):
    folder, results = train("yj16k", annotation)
    held = {row.path for row in read_ratings(folder / "predictions.csv", Problems())}
    assert len(held) == 12 and len(ratings(folder)) == 2 and ratings(folder)[0] != ratings(folder)[1]
    leaky = ratings(train("yj16k", annotation | {"protocol": "paper", "rounds": 1})[0])
    relabel("data/experts.csv", held)
    relabel("data/ratings.csv", {row.path for row in read_ratings(Path("data/ratings.csv"), Problems())})
    again, scrambled = train("yj16k", annotation)
    assert again != folder and ratings(again) == ratings(folder)
    assert scrambled["test"]["confusion"] != results["test"]["confusion"]

    paper, results = train("yj16k", annotation | {"protocol": "paper", "rounds": 1})
    assert ratings(paper) != leaky and "paper's protocol" in results["corpus_note"]
    for run, tested in ((folder, 12), (paper, 24)):
        keys = {key: annotation[key] for key in ("cache_folder", "data_folder", "timbre_encoder")}
        dataset = make_recipe("tgcritic_quick", keys | {"ratings_file": run / "ratings.csv"}).dataset
        assert (len(dataset.part("test")), bool(dataset.note)) == (tested, run == paper)


def test_it_resumes_and_no_curve_comes_from_a_critic_that_heard_the_singer(annotation, monkeypatch):
    heard, fit = {}, CriticRecipe.fit

    def recording_fit(self, brain, *loaders):
        heard[brain.run.folder] = {song.singer for song in self.dataset.part("train", "valid")}
        fit(self, brain, *loaders)

    monkeypatch.setattr(CriticRecipe, "fit", recording_fit)
    folder, results = train("yj16k", annotation)
    curves = {path.parent: json.loads(path.read_text()) for path in folder.glob("round_1/fold_*/curves.json")}
    assert sum(map(len, curves.values())) == 36
    assert all(not heard[fold] & {name[6:16] for name in names} and heard[fold] for fold, names in curves.items())

    before = ratings(folder)
    for lost in ("round_2", "round_1/fold_1"):
        shutil.rmtree(folder / lost)
    (folder / "results.json").unlink()
    heard.clear()
    assert train("yj16k", annotation)[1]["rounds"] == results["rounds"] and ratings(folder) == before
    assert set(heard) == {folder / "round_2", folder / "round_1/fold_1"}

    spec = load_table("tables/tgcritic_figure4", {})[1]
    plot = accuracy_by_round(spec, Collected(results={spec.rows[0].name: [results], spec.rows[1].name: []}))
    assert plot.data[2] == ["Leak-free", "accuracy", 2, pytest.approx(results["test"]["accuracy"], abs=1e-6)]


def test_a_corpus_own_ratings_are_never_replaced(annotation):
    with pytest.raises(InputError, match="would replace its ratings.csv"):
        train("yj16k", annotation | {"output_folder": "data"})


def test_votes_and_balanced_selection_by_hand():
    classes, sure = decide(np.array([0.9, 0.6, 0.7, 0.1, 0.4, 0.2, 0.8]), np.array([0, 0.1, 0.2, 0.8, 0.5, 0.1, 0.6]))
    assert classes.tolist() == [0, 0, 0, 2, 1, 1, 1] and sure.argmin() == 6  # both forests fire for the last
    assert np.flatnonzero(select(classes, sure, 1)).tolist() == [0, 3, 5]


def test_metadata_as_people_save_it():
    path = Path("metadata.csv")
    path.write_text(
        "Export\n\nLikes;Title;Path;Score (%);Singer\n3;Intro;a\\1.wav;71,5%;7\nN/A;1999;b.wav;80;8\n;x;c;1;9"
    )
    numbers = read_numbers(path)
    np.testing.assert_equal([numbers["a/1.wav"], numbers["b.wav"]], [[3, 71.5], [np.nan, 80]])
    path.write_text("path;plays;likes\na;1.520.300;1 200\nb;1.234;7\n")
    assert [row.tolist() for row in read_numbers(path).values()] == [[1200, 1520300], [7, 1234]]
    for text, cause in [
        ('path,plays\na,"1,234"\nb,87\n', "thousands"),
        ("path,plays\na,1\nb,2\nc,1.2k\n", r"metadata.csv:4: plays: '1.2k'"),
        ("path,title\na,x\n", "no column of numbers"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_numbers(path)
