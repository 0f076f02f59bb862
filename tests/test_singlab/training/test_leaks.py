"""Nothing is tested on what it was trained on, and no interval claims more than its data can show."""

import itertools
import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, encode, make_recipe, pmsing, song_corpus, take, train

from pmsing.data.corpus import Utterance
from pmsing.data.loading import load_corpus
from pmsing.scoring import Scorecard
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache
from singlab.io.fingerprints import BITS
from singlab.metrics.bootstrap import interval
from singlab.metrics.ratings import Verdicts, pearson
from singlab.segments import Segment as S
from singlab.tables.jobs import Table
from singlab.tables.loading import load_table
from singlab.training.splits import Item, Seen, divide
from singlab.voice import Room, Voice, sing
from tgcritic.assessment import CLASSES
from tgcritic.data.synthetic.performances import Performer, perform
from tgcritic.evaluation import evaluate_files
from tgcritic.models import WindowDecoder


def as_flac(path, target):
    return encode(Path(target).with_suffix(".flac"), Audio(path).read(), 16000, "flac", 22050)


def sides(dataset, singer=None):
    """The splits in which each song stands."""
    found = {}
    for u in dataset.utterances:
        if singer in (None, u.singer):
            found.setdefault((u.singer, u.song), set()).add(u.split)
    return Counter("+".join(sorted(splits)) for splits in found.values())


@pytest.mark.parametrize(
    ("songs", "keys", "expected", "words"),
    [
        ({"Ann": 10}, {}, {"train": 6, "valid": 2, "test": 2}, "by song"),
        (dict.fromkeys("ABCDE", 1), {}, {"train": 3, "valid": 1, "test": 1}, "by song"),
        ({"Ann": 2}, {}, {"train+valid": 1, "test": 1}, "by song"),
        ({"Ann": 1}, {}, {"test+train+valid": 1}, "also trained on"),
        ({"Ann": 5, "Bo": 1, "Cy": 2}, {"source_singer": "Ann"}, {"train": 4, "valid": 1, "test": 3}, "by song"),
    ],
)
def test_a_users_songs_are_split_by_song(tiny, songs, keys, expected, words):
    keys = tiny | keys | {"data_folder": song_corpus(songs, utterances=5), "number_of_epochs": 1}
    assert sides(make_recipe("pnet_demo", keys).dataset) == expected
    folder, results = train("pnet_demo", keys)
    assert words in results["split"] and set(results["other_singers"]) == songs.keys() - {*results["source_singers"]}
    again = make_recipe("pnet_demo", keys | {"pretrained": folder, "split_seed": 5})
    assert again.dataset.seen() == make_recipe("pnet_demo", keys).dataset.seen()
    assert f"Split: {results['split']}" in again.summary(results)


def test_pmsing_and_the_papers_tables_keep_the_authors_protocol(tiny):
    assert "authors" in make_recipe("pnet_demo", tiny).dataset.protocol
    for name in ("table2", "table3", "table4", "no_rnn", "ablation", "adaptation", "lite"):
        table = Table(*load_table(f"tables/pnet_{name}", {}), Path("runs"))
        assert {table.settings(job).keys.split_by for job in table.jobs} == {"utterance"}


def test_a_copy_of_a_song_is_named_and_never_used(tiny):
    song_corpus({"Ann": 5, "Bo": 3})
    for song, copy in (("Ann/song0", "Ann/song0 again"), ("Ann/song1", "Bo/borrowed")):
        shutil.copy(f"data/{song}.csv", as_flac(f"data/{song}.wav", f"data/{copy}").with_suffix(".csv"))
    done = pmsing("check", "data")
    assert done.returncode == 1 and "no problems" not in done.stdout
    assert "borrowed.flac: is a copy of data/Ann/song1.wav" in done.stderr and "again.flac: is a copy" in done.stderr
    for split_by in ("auto", "utterance"):
        dataset = make_recipe("pnet_demo", tiny | {"data_folder": "data", "split_by": split_by}).dataset
        assert {u.recording.path.suffix for u in dataset.utterances} == {".wav"} and len(dataset.utterances) == 16
    Path("splits.csv").write_text(dataset.splits_csv().replace("unused", "test"))
    assert (
        make_recipe("pnet_demo", tiny | {"data_folder": "data", "splits": "splits.csv"}).dataset.splits
        == dataset.splits
    )


def test_renaming_and_converting_does_not_defeat_a_models_guard(tiny):
    folder, _ = train("pnet_demo", tiny | {"data_folder": song_corpus({"Ann": 10}), "number_of_epochs": 1})
    for song in range(10):
        shutil.copy(
            f"data/Ann/song{song}.csv", as_flac(f"data/Ann/song{song}.wav", f"new/X/{song}").with_suffix(".csv")
        )
    old, new = (
        {(u.song.removeprefix("song"), u.split) for u in make_recipe("pnet_demo", tiny | keys).dataset.utterances}
        for keys in ({"data_folder": "data"}, {"data_folder": "new", "pretrained": folder})
    )
    assert old == new


@pytest.mark.parametrize("earlier", ["train", "valid"])
def test_what_a_pretrained_model_learnt_from_or_was_chosen_by_is_never_tested(earlier):
    keys = SimpleNamespace(splits=None, split_seed=0, folds=None, fold=0)
    with pytest.raises(InputError, match="tests on a, which the pretrained model"):
        divide(keys, [Item("a", "a", "", earlier, given="test")], "corpus")
    seen = Seen({"file@0+2": "test", "file@2+2": earlier})
    recording = SimpleNamespace(digest="file", fingerprint="0" * (BITS // 4))
    assert [seen.split_of(recording, *span) for span in ((0, 2), (1, 3), (4, 5))] == ["test", earlier, None]


def test_a_group_follows_its_member_whose_split_the_corpus_gives():
    keys = SimpleNamespace(splits=None, split_seed=0, folds=None, fold=0)
    items = [Item("a1", "a", "", given="test"), Item("a2", "a", ""), *(Item(name, name, "") for name in "bcdef")]
    splits = divide(keys, items, "corpus")
    assert [name for name in splits if splits[name] == "test"] == ["a1", "a2"]


def test_a_critic_keeps_copies_together_and_remembers_them(tiny):
    keys = {"cache_folder": tiny["cache_folder"], "data_folder": "data", "timbre": False}
    for i in range(10):
        write_wav(Path(f"data/{i}.wav"), take(0.5, i), 16000)
        as_flac(f"data/{i}.wav", f"data/{i}")
    rows = [f"{i}.{suffix},A,{suffix}{i}\n" for i in range(10) for suffix in ("wav", "flac")]
    Path("data/ratings.csv").write_text("path,label,singer\n" + "".join(rows))
    recipe = make_recipe("tgcritic_quick", keys)
    assert len({(song.id[0], song.split) for song in recipe.dataset.songs}) == 10
    recipe.model.save(Path("model"), {"seen": recipe.dataset.seen()})
    learnt = recipe.dataset.part("train")[0].id[0]
    write_wav(Path("data/louder.wav"), 2 * take(0.5, int(learnt)), 16000)
    Path("data/ratings.csv").write_text("path,label,split\nlouder.wav,A,test\n")
    with pytest.raises(InputError, match="has learnt from"):
        make_recipe("tgcritic_quick", keys | {"pretrained": "model", "number_of_epochs": 0})


def test_unnamed_singers_stay_in_one_fold(tiny):
    """Five singers, each on their own phone in their own room, with five songs each."""
    for singer, (length, pitch) in enumerate([(1, 48), (0.95, 55), (0.9, 60), (0.85, 65), (0.8, 70)]):
        rng = np.random.default_rng(singer)
        performer = Performer("", 0.5, 0.5, 0.5, 0.5, rng.random(), pitch, length)
        room = Room(0.2, 15, tuple(rng.normal(0, 6, 6)), rng.uniform(-75, -55))
        for song in range(5):
            samples = room.record(sing(Voice(length), perform(performer, 800, rng), rng), rng)
            write_wav(Path(f"data/{singer}{song}.wav"), samples, 48000)
    Path("data/ratings.csv").write_text(
        "path,score\n" + "".join(f"{p.name},{p.name[0]}\n" for p in Path("data").iterdir())
    )
    keys = {"cache_folder": tiny["cache_folder"], "data_folder": "data"}
    critic = make_recipe("tgcritic_quick", keys | {"timbre": False})
    assert "like voices" in critic.dataset.protocol
    songs = critic.dataset.songs
    together = [a.group == b.group for a, b in itertools.combinations(songs, 2) if a.id[0] == b.id[0]]
    assert np.mean(together) > 0.8 and len({(song.group, song.split) for song in songs}) == 5  # chance is 0.2
    assert "both trained and tested" in make_recipe("nus20", keys | {"group_voices": False}).dataset.protocol


def test_an_interval_resamples_whole_units_and_needs_five():
    rng = np.random.default_rng(0)
    values, singers = rng.normal(size=40).repeat(25), [str(i // 25) for i in range(1000)]
    half = 2.023 * values[::25].std(ddof=1) / 40**0.5  # Student's t
    assert interval(lambda i: values[i].mean(), singers) == pytest.approx(
        values.mean() + half * np.array([-1, 1]), abs=0.03
    )
    assert interval(lambda i: values[i].mean(), singers[:100]) is None is interval(lambda i: 1.0, singers)
    rows = np.array([[0, 0, 1, 1], [0, 1, 1, 0.5]] + [[1, 1, 0.5, 0.5], [1, 2, 0.5, 0]] * 4, float)
    scores = Verdicts(CLASSES, rows).scores_with_intervals()["per_class"]
    assert scores["A"]["recall_interval"] is None and scores["M"]["recall_interval"]
    assert Verdicts(CLASSES, rows).scores_with_intervals(["a", "b"] * 5)["accuracy_interval"] is None


def test_cross_validated_intervals_of_random_ratings_hold_zero():
    held = []
    for seed in range(40):
        rng, singers = np.random.default_rng(seed), np.arange(16).repeat(3)
        x, y = rng.normal(size=(16, 6))[singers] + 0.3 * rng.normal(size=(48, 6)), rng.random(16)[singers]
        found = np.zeros(48)
        for test in (singers % 5 == fold for fold in range(5)):
            weights = np.linalg.lstsq(np.column_stack([x, np.ones(48)])[~test], y[~test])[0]
            found[test] = x[test] @ weights[:-1] + weights[-1]
        score = lambda i, y=y, found=found: pearson(y[i], found[i])  # noqa: E731
        low, high = interval(score, singers.astype(str), cross_validated=True)
        held.append(low <= 0 <= high)
    assert np.mean(held) >= 0.9


def test_utterances_of_one_song_or_clip_are_one_unit():
    truth, half = (S(0, 1, "breathy"), S(2, 3, "pressed")), [S(0, 1, "breathy"), S(2, 2.5, "pressed")]

    def scores(song, clips=None):
        made = [
            Utterance(str(i), "a", song(i), None, 0, 3, truth, "test", clips(i) if clips else ()) for i in range(60)
        ]
        return Scorecard(0.1).add("test", [(u, half if i % 6 else list(truth)) for i, u in enumerate(made)])

    assert scores(lambda i: str(i % 2))["f_score_interval"] is None
    assert scores(str, lambda i: ("x", "y"))["f_score_interval"] is None
    by_song, by_utterance, by_clip = (
        scores(lambda i: str(i % 6)),
        scores(str),
        scores(str, lambda i: (f"b{i % 6}", f"p{i % 6}")),
    )
    assert [own["independent_units"] for own in (by_song, by_utterance, by_clip)] == [6, 60, 12]
    assert min(np.ptp(own["f_score_interval"]) for own in (by_song, by_clip)) > 2 * np.ptp(
        by_utterance["f_score_interval"]
    )


def test_class_and_score_agree_in_order_and_accuracy_is_the_papers():
    rows = np.random.default_rng(0).dirichlet([1, 1, 1], 500)
    found = sorted((WindowDecoder()(row[None], np.zeros(1), 9) for row in rows), key=lambda own: own.score)
    assert "".join(dict.fromkeys(own.label for own in found)) == "IMA"
    assert [own.label for own in found] == sorted((own.label for own in found), key="IMA".index)
    Path("r.csv").write_text("path,label\na,I\nb,M\n")
    Path("p.csv").write_text("path,label,score,p_A,p_M,p_I\na,M,0.49,0.39,0.2,0.41\nb,M,0.31,0.01,0.6,0.39\n")
    scores = evaluate_files(Path("r.csv"), [Path("p.csv")], None)
    assert (scores["accuracy"], scores["accuracy_of_labels"]) == (1, 0.5)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", ["tgcritic_table2", "tgcritic_table3"])
def test_the_critics_in_a_table_train_equally_long(name, quick):
    table, epochs = Table(*load_table(f"tables/{name}", {}), Path("runs"), quick), set()
    for settings in map(table.settings, table.jobs[::3]):
        two_steps = settings.keys.strategy == "two_step" and settings.values["timbre"]
        epochs.add(settings.keys.number_of_epochs * (2 if two_steps else 1))
    assert epochs == {32 if quick else 200}


def test_vocalset_is_read_by_its_folders():
    names = {
        "female4/scales/straight/f4_scales_straight_e": "f4 f4_scales_straight_e neutral",
        "female4/scales/straight/scales_straight_a": "f4 f4_scales_straight_a neutral",
        "female4/scales/belt/f4_scales_breathy_u": "f4 f4_scales_belt_u pressed",
        "male8/excerpts/straight/row_straight": "m8 m8_row_straight neutral",
        "male1/scales/straight/m1_straight_tone_scales_u": "m1 m1_scales_straight_u neutral",
        "male11/arpeggios/breathy/m11_arepggios_breathy_o": "m11 m11_arpeggios_breathy_o breathy",
        "male1/long_tones/vibrado/m1_long_vibrato_a": "m1 m1_long_vibrato_a pressed",
        "female2/arpeggios/lip_trill/lip_trill_arps": None,
        "male8/excerpts/vibrato/m9_caro_vibrato": None,
    }
    for seed, name in enumerate(names):
        write_wav(path := Path(f"data/data_by_singer/{name}.wav"), take(0.5, seed) / 50, 16000)
        for place in (f"data_by_technique/{path.parent.name}", "data_by_vowel/a", "__MACOSX/x"):
            Path("data", place).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path("data", place))
    first = Path("data/data_by_singer/female4/scales/straight/f4_scales_straight_e.wav")
    shutil.copy(first, first.with_stem(first.stem + "(1)"))
    clips = load_corpus(Path("data"), Cache(Path("cache")), {"vibrato": "pressed"}).utterances
    found = {u.id.removeprefix("data_by_singer/"): f"{u.singer} {u.song} {u.segments[0].label}" for u in clips}
    assert found == {name: facts for name, facts in names.items() if facts}


def test_real_singing_in_vocalsets_layout_trains(tiny, shared, monkeypatch):
    monkeypatch.setattr("pmsing.data.splicing.TRAIN_REUSE", 1)
    for path in [*(shared / "data/vocalset-more").glob("*/*.mp3"), *(shared / "data/vocalset-takes/full").glob("*s_*")]:
        singer, exercise, technique, *_ = path.name.split("_")
        home = Path("FULL", {"f": "female", "m": "male"}[singer[0]] + singer[1:], exercise, technique)
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, home / path.name.removeprefix("f2_"))
    folder, results = train(ROOT / "hparams/pnet_demo.yaml", tiny | {"data_folder": "FULL", "number_of_epochs": 1})
    assert results["source_singers"] == ["f2", "f5", "m4"] and results["split"] == "by source recording"
    units = set(json.loads((folder / "tallies.json").read_text())["test"]["units"])
    rows = (line.split(",") for line in (folder / "splits.csv").read_text().splitlines())
    assert units == {f"{singer}/{song}" for _, singer, song, split in rows if split == "test"}
