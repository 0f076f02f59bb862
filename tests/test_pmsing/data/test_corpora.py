import json
from collections import Counter

import numpy as np
import pytest
from helpers import encode, make_recipe, random_segments, tone

from pmsing.data.clips import parse_name
from pmsing.data.loading import load_corpus
from pmsing.data.pmsing import MAX_UTTERANCE, cut_at_rests
from singlab.annotations import format_annotation
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache
from singlab.segments import Segment as S
from singlab.training.splits import assign

SONG = [
    S(1.5, 2, "breathy"),
    S(2, 3, "neutral"),
    S(3.2, 4, "pressed"),
    S(5, 6, "neutral"),
    S(9, 9.5, "breathy"),
]


@pytest.fixture
def load(tmp_path):
    return lambda **options: load_corpus(tmp_path / "data", Cache(tmp_path / "cache"), **options)


def add_song(folder, name, hz=220):
    write_wav(folder / f"{name}.wav", tone(10, hz=hz), 16000)
    (folder / f"{name}.csv").write_text(format_annotation(SONG, 10, "audition"))


def add_manifest(root, singer, wav_paths):
    home = root / "PMSetAudio/utterance_lvl/PMSing" / singer
    home.mkdir(parents=True, exist_ok=True)
    lists = {
        "phonation_list": ["0", "B", "P"],
        "seg_on_Ulist": [0, 4800, 24000],
        "seg_off_Ulist": [4800, 24000, 48000],
    }
    content = {f"song1_{i}": {"wav_path": path, "duration": 48000, **lists} for i, path in enumerate(wav_paths)}
    (home / f"PMSing_{singer}_corrected.json").write_text(json.dumps(content))
    return home


def test_utterance_layout_finds_each_singers_own_audio(tmp_path, load):
    for singer, path in (("DM", "/home/someone/PMSing/DM/wav/1.wav"), ("MM", "D:\\data\\1.wav")):
        encode(add_manifest(tmp_path / "data", singer, [path]) / "wav/1.wav", tone(1, 44100), 44100, "pcm_f32le")
    corpus = load()
    assert [(u.id, u.song, u.recording.path.parts[-3]) for u in corpus.utterances] == [
        ("DM/song1_0", "song1", "DM"),
        ("MM/song1_0", "song1", "MM"),
    ]
    assert corpus.utterances[0].segments == (S(0.1, 0.5, "breathy"), S(0.5, 1, "pressed"))
    corpus.utterances[1].recording.path.unlink()
    with pytest.raises(InputError, match="PMSing_MM_corrected.json: 'song1_0': 1.wav is nowhere"):
        load()


def test_song_layout_is_cut_at_rests(tmp_path, load):
    add_song(tmp_path / "data/archive/Ann", "one")
    add_song(tmp_path / "data/archive/Bo", "two")
    (tmp_path / "data/README.txt").write_text("Sung in 2020.\n")
    corpus = load()
    assert corpus.singers == ["Ann", "Bo"]
    assert [(u.start, u.duration, len(u.segments)) for u in corpus.utterances[:3]] == [
        (0.5, 4, 3),
        (4.5, 2.5, 1),
        (8, 2, 1),
    ]
    assert corpus.utterances[1].segments == (S(0.5, 1.5, "neutral"),)


def test_cutting_keeps_every_event_whole_and_bounds_the_length():
    rng = np.random.default_rng(0)
    for grid in (0.05, 0.2, 0.4):
        segments = random_segments(rng, 300, grid)
        cuts = cut_at_rests(segments, segments[-1].offset)
        assert [s for _, _, inside in cuts for s in inside] == segments
        assert all(a <= inside[0].onset and inside[-1].offset <= b <= a + MAX_UTTERANCE for a, b, inside in cuts)
        assert all(first[1] <= second[0] for first, second in zip(cuts, cuts[1:], strict=False))


def test_all_faults_are_listed_at_once(tmp_path, load):
    folder = tmp_path / "data/Ann"
    for name in ("good", "broken", "label", "lonely", "orphan"):
        add_song(folder, name)
    (folder / "broken.wav").write_text("no audio")
    (folder / "label.csv").write_text("0,1,flow\n5,50,B\n")
    (folder / "lonely.csv").unlink()
    (folder / "orphan.wav").unlink()
    with pytest.raises(InputError) as caught:
        load()
    for part in (
        "broken.wav: cannot",
        "label.csv:1: unknown",
        "label.csv:2: runs",
        "lonely.wav: needs",
        "orphan.csv: has",
    ):
        assert part in str(caught.value)
    assert {u.song for u in load(skip_bad_files=True).utterances} == {"good"}


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("A3_AE_breathy_2_norm", ("Proutskova", "proutskova", "a3_ae_breathy", "breathy")),
        ("F4#_U_pressedta_norm", ("Proutskova", "proutskova", "f4#_u_pressedta", "pressedta")),
        ("E_A#2_neutral", ("Rouas", "rouas", "e_a#2_neutral", "neutral")),
        ("g5s-p2-i", ("Yesiler", "yesiler", "g5s-p-i", "p")),
        ("b3-f-i2", ("Yesiler", "yesiler", "b3-f-i", "f")),
        ("f9_scales_breathy_a", ("VocalSet", "f9", "f9_scales_breathy_a", "breathy")),
        ("m10_long_straight_e_1", ("VocalSet", "m10", "m10_long_straight_e", "straight")),
        ("m1_scales_vocal_fry_o_lowPitch_5.6-6.6s", ("VocalSet", "m1", "m1_scales_vocal_fry_o", "vocal_fry")),
        ("f1_row_straight", ("VocalSet", "f1", "f1_row_straight", "straight")),
    ],
)
def test_clip_names(stem, expected):
    assert tuple(vars(parse_name(stem)).values()) == expected


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        ("proutskova", {"breathy": 247, "neutral": 230, "pressed": 141, "pressedta": 146, "flow": 145}),
        ("rouas", {"breathy": 145, "neutral": 110, "pressed": 108, "flow": 124}),
        ("yesiler_ds3", {"b": 135, "n": 120, "p": 135, "f": 125}),
        ("yesiler_ds4", {"b": 60, "n": 60, "p": 60, "f": 60}),
    ],
)
def test_every_published_clip_name_parses(shared, listing, words):
    names = (shared / f"data/phonation-filenames/{listing}.txt").read_text().split()
    assert Counter(parse_name(name.removesuffix(".wav")).word for name in names) == words


def test_clips_are_split_before_splicing_and_labels_follow_the_sound(tmp_path, tiny):
    clips = {}
    for mode in ("breathy", "neutral", "pressed", "flow"):
        for vowel in "AEIOU":
            for take in ("", "_2"):
                name, hz = f"A3_{vowel}_{mode}{take}_norm", 200 + 100 * len(clips)
                write_wav(tmp_path / f"data/{name}.wav", np.pad(tone(0.8, hz=hz), 8000), 16000)
                clips[hz] = name
    dataset = make_recipe("pnet_demo", tiny | {"data_folder": tmp_path / "data"}).dataset
    assert Counter(dataset.splits.values()) == {"train": 18, "valid": 6, "test": 6}
    assert all(split == dataset.splits[name.replace("_2_", "_")] for name, split in dataset.splits.items())
    for utterance in dataset.utterances:
        samples = Audio(utterance.recording.path).read()
        for segment in utterance.segments:
            part = samples[round(segment.onset * 16000) : round(segment.offset * 16000)]
            name = clips[round(np.abs(np.fft.rfft(part, 16000)).argmax(), -2)]
            assert segment.label in name and dataset.splits[name] == utterance.split
            assert min(part[:480].std(), part[-480:].std()) > 0.3 * part.std()  # no silence is labelled


def test_splits_depend_on_split_seed_alone(tiny):
    def splits(**overrides):
        return make_recipe("pnet_demo", tiny | overrides).dataset.splits

    assert splits() == splits(seed=7, batch_size=2, source_singer=["MM", "vf"]) != splits(split_seed=1)
    assert Counter(s for name, s in splits().items() if name.startswith("DM")) == {
        "train": 8,
        "valid": 3,
        "test": 3,
    }


@pytest.mark.parametrize(("count", "folds"), [(3, 3), (4, 4), (10, 2), (23, 5)])
def test_each_group_is_tested_in_one_fold(count, folds):
    groups = [(str(i), "") for i in range(count)]
    drawn = [assign(groups, 0, folds, fold) for fold in range(folds)]
    assert sorted(int(g) for one in drawn for g, split in one.items() if split == "test") == list(range(count))
    assert all(set(one.values()) == {"train", "valid", "test"} for one in drawn)


@pytest.mark.parametrize("unit", ["song", "singer"])
def test_folds_keep_songs_and_singers_on_one_side(tmp_path, tiny, unit):
    for i in range(12):
        add_song(tmp_path / f"data/singer{i % 3}", f"song{i}", 200 + i)
    keys = tiny | {"data_folder": tmp_path / "data", "split_by": unit, "folds": 3, "fold": 1}
    sides = {(getattr(u, unit), u.split) for u in make_recipe("pnet_demo", keys).dataset.utterances}
    assert len(sides) == {"song": 12, "singer": 3}[unit]


def test_a_splits_file_is_accepted_back_and_checked(tmp_path, tiny):
    first = make_recipe("pnet_demo", tiny | {"split_seed": 5}).dataset
    (path := tmp_path / "splits.csv").write_text(first.splits_csv().replace(",", ";"), encoding="utf-16")
    assert make_recipe("pnet_demo", tiny | {"splits": path}).dataset.splits == first.splits
    path.write_text(first.splits_csv().replace("DM_song01_01", "nobody"))
    with pytest.raises(InputError, match="(?s)splits.csv:2: the corpus has no.*lacks 1"):
        make_recipe("pnet_demo", tiny | {"splits": path})
