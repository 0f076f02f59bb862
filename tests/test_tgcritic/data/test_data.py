import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import tgcritic, tone
from scipy.stats import pearsonr
from sklearn.metrics import precision_score, recall_score

from singlab.errors import InputError, Problems
from singlab.io.audio import Audio, write_wav
from singlab.metrics.ratings import Verdicts
from singlab.training.settings import load_settings
from tgcritic.data.dataset import load_corpus, make_dataset, with_classes
from tgcritic.data.public import NUS48E_SONGS
from tgcritic.data.ratings import read_ratings
from tgcritic.evaluation import evaluate_files


def dataset(**overrides):
    keys = load_settings("tgcritic_quick", {"data_folder": "data", **overrides}).keys
    return make_dataset(keys, load_corpus(keys), {})


def songs(count, **files):
    for i in range(count):
        write_wav(Path(f"data/{i}.wav"), tone(0.1, hz=200 + i), 16000)
    for name, lines in files.items():
        Path(f"data/{name}.csv").write_text("\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_ratings_as_people_save_them(encoding):
    text = "Jury;\r\n\r\nSinger;Score;Label;Path;Gender\r\nZoë;3,5; awesome ;a\\1.wav;F\r\n;;;;\r\nBo;1;i;2.wav;\r\n"
    Path("r.csv").write_bytes(text.encode(encoding))
    rows = read_ratings(Path("r.csv"), problems := Problems())
    assert [tuple(vars(row).values())[1:6] for row in rows] == [
        ("a/1.wav", "A", 3.5, "Zoë", "female"),
        ("2.wav", "I", 1, "Bo", ""),
    ]
    assert not problems.messages


def test_every_fault_is_named_with_its_line():
    songs(5, ratings=["path,label,score", "0.wav,A,", "1.wav,2,", "2.wav,,", "0.wav,M,", "3.wav,M,3,5", "9.wav,I,"])
    with pytest.raises(InputError) as caught:
        dataset()
    for line, cause in enumerate(
        ["unknown label '2'", "has neither", "0.wav stands at", "more fields", "data/9.wav: no such"], 3
    ):
        assert f"ratings.csv:{line}: {cause}" in str(caught.value)


def test_singers_stay_on_one_side_and_thresholds_come_from_training():
    songs(30, ratings=["path,score,singer", *(f"{i}.wav,{i},s{i % 10}" for i in range(30))])
    data, thresholds = with_classes(dataset(), None)
    assert len({(song.singer, song.split) for song in data.songs}) == 10
    assert Counter(song.label for song in data.part("train")) == {"A": 6, "M": 6, "I": 6}
    assert thresholds == pytest.approx(np.quantile([song.score for song in data.part("train")], [1 / 3, 2 / 3]))
    assert Counter(song.label for song in with_classes(dataset(), [5, 20])[0].songs) == {"I": 5, "M": 15, "A": 10}


def test_a_split_column_is_kept_and_may_not_part_a_singer():
    songs(
        8,
        ratings=["path,label,singer,split", "0.wav,A,a,test", "1.wav,A,a,", *(f"{i}.wav,M,s{i}," for i in range(2, 8))],
    )
    assert [song.id for song in dataset().part("test")] == ["0.wav", "1.wav"]
    songs(2, ratings=["path,label,singer,split", "0.wav,A,a,test", "1.wav,A,a,train"])
    with pytest.raises(InputError, match="the singer a is in another split"):
        dataset()


def test_the_yj16k_layout_tests_on_the_experts_and_trains_on_other_singers():
    metadata = ["path,singer,gender,likes", *(f"{i}.wav,s{i // 2},m,{i}" for i in range(14))]
    songs(
        14,
        metadata=metadata,
        experts=["path,label", "0.wav,I"],
        ratings=["path,label", *(f"{i}.wav,A" for i in range(14))],
    )
    data = dataset()
    assert [(song.id, song.label, song.gender) for song in data.part("test")] == [("0.wav", "I", "male")]
    assert Counter(song.split for song in data.songs) == {"test": 1, "unused": 1, "valid": 2, "train": 10}


def test_pesnq_is_joined_rated_and_for_testing_only(shared):
    data = dataset(data_folder=shared / "data/pesnq", sheets_folder=shared / "data/tgcritic-sheets")
    assert Counter(song.label for song in data.part("test")) == {"A": 8, "M": 7, "I": 5}
    parts = [shared / f"data/pesnq/WavfileDataset/Edelweiss/ADIZ/ADIZ_{i}.wav" for i in range(4)]
    assert np.array_equal(Audio(data.songs[0].recording.path).read(), np.concatenate([Audio(p).read() for p in parts]))
    with pytest.raises(InputError, match="for testing only"):
        data.require(["train"])
    with pytest.raises(InputError, match="--sheets_folder"):
        dataset(data_folder=shared / "data/pesnq")


def test_nus48e_is_found_by_singer_and_song_number(shared):
    groups = {"ADIZ SAMF": (1, 9, 13, 18), "JLEE PMAR": (5, 8, 11, 15), "JTAN NJAT": (7, 15, 16, 20)}
    groups |= {"KENN MCUR": (4, 10, 12, 17), "MPOL VKOW": (5, 11, 19, 20), "MPUR ZHIY": (2, 3, 6, 14)}
    for singers, numbers in groups.items():
        for singer, number, kind in ((s, n, k) for s in singers.split() for n in numbers for k in ("sing", "read")):
            write_wav(Path(f"data/corpus/{singer}/{kind}/{number:02}.wav"), tone(0.05), 16000)
    data = dataset(sheets_folder=shared / "data/tgcritic-sheets")
    assert Counter(song.label for song in data.part("test")) == {"A": 29, "M": 19} and len(set(NUS48E_SONGS)) == 20
    assert {song.recording.path for song in data.songs} == set(Path("data").glob("*/*/sing/*.wav"))


@pytest.mark.parametrize(
    ("name", "right", "total", "pearson"), [("PESnQ-DS", 19, 20, 0.9345), ("NUS48E", 37, 48, None)]
)
def test_the_authors_predictions_get_their_scores(shared, name, right, total, pearson):
    sheet = shared / f"data/tgcritic-sheets/Algo_Label_on_{name}.csv"
    title, _, *rows = csv.reader(sheet.read_text("latin-1").splitlines())
    at = title.index("TG-Critic-2S")
    lines = [f"{row[0]},{'AMI'[int(row[at + 1])]},{row[at + 2] if pearson else ''}" for row in rows if row[0]]
    Path("theirs.csv").write_text("\n".join(["path,label,score", *lines]))
    scores = json.loads(tgcritic("evaluate", sheet, "theirs.csv", "--json").stdout)
    assert (scores["accuracy"], scores["recordings"]) == (right / total, total)
    assert pearson is None or scores["pearson"] == pytest.approx(pearson, abs=5e-5)


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    true, found, x = rng.integers(3, size=60), rng.integers(3, size=60), rng.normal(size=60)
    y = x + rng.normal(size=60)
    scores = Verdicts("AMI", np.array([true, found, x, y]).T).scores_with_intervals()
    assert [c["precision"] for c in scores["per_class"].values()] == pytest.approx(
        precision_score(true, found, average=None)
    )
    assert [c["recall"] for c in scores["per_class"].values()] == pytest.approx(recall_score(true, found, average=None))
    assert scores["pearson"] == pytest.approx(pearsonr(x, y).statistic)
    assert scores["pearson_interval"] == pytest.approx(list(pearsonr(x, y).confidence_interval()), abs=0.07)


def test_predictions_pair_by_the_ends_of_their_paths_and_pool():
    Path("r.csv").write_text("path,score\nann/a.wav,1\nbo/a.wav,2\nbo/b.wav,3\nbo/c.wav,3\n")
    Path("1.csv").write_text("path,label,score\n/x/ann/a.wav,I,0.1\n")
    Path("2.csv").write_text("path,label,score\ndata/bo/a.wav,A,0.5\nb.flac,A,0.9\n")
    scores = evaluate_files(Path("r.csv"), [Path("1.csv"), Path("2.csv")], (1.5, 2.5))
    assert (scores["pearson"], scores["accuracy"], scores["unpredicted"]) == pytest.approx((1, 2 / 3, 1))
    Path("1.csv").write_text("path,label\na.wav,I\n")
    with pytest.raises(InputError, match="could be ann/a.wav or bo/a.wav"):
        evaluate_files(Path("r.csv"), [Path("1.csv")], None)
