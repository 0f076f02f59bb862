"""No row or interval of a user's file is lost in silence."""

import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import pmsing, tone

from pmsing.cli.evaluate import read_pairs
from pmsing.labels import MODES, vocabulary
from singlab.annotations import format_annotation, read_annotation
from singlab.errors import InputError, Problems
from singlab.io.audio import write_wav
from singlab.io.files import read_json, read_text
from singlab.metrics.dcase import dcase_scores
from singlab.segments import Segment as S
from singlab.training.settings import load_settings
from tgcritic import evaluation
from tgcritic.data.dataset import load_corpus
from tgcritic.data.ratings import read_ratings

TRUTH = [S(1, 2, "breathy"), S(2, 3, "pressed")]
LONG = format_annotation(TRUTH, 4, "textgrid")
HEAD = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0 4 <exists> '
TIER = '"IntervalTier" "phonation" 0 4 2\n1 2 "breathy"\n\n2 3 "pressed"\n'


def read(text, name="a.TextGrid"):
    Path(name).write_text(text)
    return read_annotation(Path(name), vocabulary())


def ratings(path):
    rows = read_ratings(Path(path), problems := Problems())
    problems.raise_any()
    return [(row.path, row.label, row.score, row.singer) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "1 " + TIER,
        HEAD + '2 "TextTier" "say ""2""\nlines" 0 4 1 time = 1 "x" ! a comment, 7\n' + TIER,
        HEAD + "1 " + TIER.replace("0 4 2\n", '-1 4 3\n-1 2.08e-05 ""\n'),
        LONG.replace("xmin = 0", "xmin = -1").replace("xmax = 2", "xmax = 0.2e+01"),
        '"Praat chronological TextGrid text file"\n0 4 1 "IntervalTier" "a" 0 4\n1 1 2 "breathy"\n1 2 3 "pressed"',
    ],
)
def test_a_textgrid_reads_as_in_praat(text):
    assert read(text) == TRUTH


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "1 " + TIER.replace("1 2", "-0.5 2"), "starts at -0.5 s"),
        (HEAD + "2 " + TIER + '"IntervalTier" "phonation" 0 4 1 0 4 ""', "two tiers"),
        (HEAD + "1 " + TIER + '3 4 "neutral"', ":8: .*more intervals"),
        (HEAD + "1 " + TIER.replace("2 3", "2 1e300"), "limit"),
        ("ooBinaryFile\x08TextGrid", "Save as text"),
    ],
)
def test_a_faulty_textgrid_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_no_cut_of_a_textgrid_passes_for_whole():
    for end in range(30, len(LONG.rstrip()) - 1):
        with pytest.raises(InputError):
            read(LONG[:end])


def test_quotes_never_swallow_rows():
    assert read('1\t2\tbreathy\n2\t2\t"verse two\n2\t3\tpressed\n3\t3\tend"\n', "a.txt") == TRUTH
    assert read('onset,offset,label,note\n1,2,B,"two\nlines, here"\n2,3,P,"Best" so far\n', "a.csv") == TRUTH
    for last in ("ok", 'ok"', '"ok'):
        with pytest.raises(InputError, match="a.csv:2: a quote"):
            read(f'onset,offset,label,note\n1,2,B,"soft\n2,3,P,{last}\n', "a.csv")
    Path("r.csv").write_text('path,label,comment\na.wav,A,\nb.wav,M,"shaky\nc.wav,I,flat\n')
    with pytest.raises(InputError, match="r.csv:3: a quote"):
        ratings("r.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,B\nonset,offset,label\n2,3,P\n", ":1: a segment stands above"),
        ("O.5,1.2s,breathy\n2,3,P\n", ":1: 'O.5' is not a number"),
        ("1,1e300,B\n", ":1: .*limit"),
        ("1,1e9,B\n", ":1: .*limit of 24 hours"),
    ],
)
def test_a_row_that_cannot_be_used_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "a.csv")


def test_a_repeated_key_and_a_faulty_reference_are_named():
    Path("m.json").write_text('{"song1_1": 1, "song1_1": 2}')
    with pytest.raises(InputError, match="'song1_1' stands twice"):
        read_json(Path("m.json"))
    for name, text in {"ref/a.txt": "0\t1\tB\n", "est/a.txt": "0\t1\tB\n", "ref/b.txt": "0\t2\tB\n1\t3\tN\n"}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    with pytest.raises(InputError, match="b.txt: est holds no estimate"):
        read_pairs(Path("ref"), Path("est"), vocabulary())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((f"{stem}.TextGrid", None) for stem in ("blank_line_short", "exponent", "negative_blank", "point_time_key")),
        ("one_line_rows.TextGrid", None),
        ("bookmark_quote.txt", None),
        ("negative_long.TextGrid", "before the audio"),
        ("cut_long.TextGrid", "fewer intervals"),
        ("cut_short.TextGrid", "fewer intervals"),
        ("twin_empty.TextGrid", "two tiers"),
        ("open_quote.csv", ":2: a quote"),
    ],
)
def test_the_reference_files(shared, name, cause):
    path = shared / "data/odd-files/text" / name
    if cause is None:
        assert read_annotation(path, vocabulary()) == TRUTH
    else:
        with pytest.raises(InputError, match=cause):
            read_annotation(path, vocabulary())


def test_a_missed_class_counts_in_the_dcase_means():
    for pair in ((TRUTH, TRUTH[:1]), (TRUTH[:1], TRUTH)):
        assert [own["macro_f_score"] for own in dcase_scores([pair], MODES, 0.1).values()] == [0.5, 0.5]


def test_accents_pair_however_they_are_stored():
    composed, decomposed = (unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD"))
    write_wav(Path(f"data/{decomposed}.wav"), tone(2), 16000)
    Path("data/ratings.csv").write_text(f"path,score\n{composed}.wav,1\n")
    Path("p.csv").write_text(f"path,score\n{decomposed}.wav,1\n")
    assert evaluation.evaluate_files(Path("data/ratings.csv"), [Path("p.csv")], None)["recordings"] == 1
    assert len(load_corpus(load_settings("tgcritic", {"data_folder": "data"}).keys).songs) == 1
    Path("data/ratings.csv").rename(f"data/{composed}.csv").write_text("0,1,B\n")
    done = pmsing("check", "data")
    assert done.returncode == 0 and "no neutral or pressed singing" in done.stdout and "no problems" not in done.stdout


def test_a_garbled_row_is_an_error_and_an_unpaired_one_is_named(caplog):
    Path("r.csv").write_bytes("path,label\n月亮代表我的心.wav,A\nb.wav,M\n".encode("gbk"))
    Path("p.csv").write_text("path,label\n月亮代表我的心.wav,A\nb.wav,M\n")
    with pytest.raises(InputError, match=r"r.csv:2: .*\.wav,A.*save it as UTF-8"):
        evaluation.evaluate_files(Path("r.csv"), [Path("p.csv")], None)
    Path("r.csv").write_text("path,label\na.wav,A\nb.wav,M\n")
    evaluation.evaluate_files(Path("r.csv"), [Path("p.csv")], None)
    assert "a.wav (r.csv:2)" in caplog.text and "月亮代表我的心.wav (p.csv:2)" in caplog.text


def test_ratings_in_a_workbook():
    book = openpyxl.Workbook()
    book.active.append(["About this jury"])
    sheet = book.create_sheet("Jury")
    for row in (
        ["Final"],
        [],
        ["File", "Score", "Artist", "Note"],
        ["a.wav", 3.5, 17, 'so "flat\nand, late'],
        ["b.wav", 1],
    ):
        sheet.append(row)
    write_wav(Path("data/a.wav"), tone(1), 16000)
    write_wav(Path("data/b.wav"), tone(1, hz=300), 16000)
    book.save("data/Ratings.xlsx")
    assert ratings("data/Ratings.xlsx") == [("a.wav", None, 3.5, "17"), ("b.wav", None, 1, "")]
    assert len(load_corpus(load_settings("tgcritic", {"data_folder": "data"}).keys).songs) == 2
    sheet.append(["c.wav", "good"])
    book.save("r.xlsx")
    with pytest.raises(InputError, match="r.xlsx:6: 'good' is not a number"):
        ratings("r.xlsx")
    book.copy_worksheet(sheet)
    book.save("r.xlsx")
    with pytest.raises(InputError, match="Jury and Jury Copy"):
        ratings("r.xlsx")
    Path("r.xlsx").write_text("path,score")
    with pytest.raises(InputError, match="not an Excel workbook"):
        ratings("r.xlsx")


@pytest.mark.parametrize("heading", ["singer name", "Artist", "speaker_id", "SingerID", "Performer", "user id"])
def test_the_usual_headings_name_the_singer(heading):
    Path("r.csv").write_text(f"path,score,{heading}\na.wav,1,Ann\n")
    assert ratings("r.csv") == [("a.wav", None, 1, "Ann")]


def test_pairing_repeated_names_takes_work_in_proportion(monkeypatch):
    calls, parts, scores = [], evaluation._parts, np.random.default_rng(0).random(300)
    monkeypatch.setattr(evaluation, "_parts", lambda name: calls.append(name) or parts(name))
    Path("r.csv").write_text("path,score\n" + "".join(f"u{i}/vocal.wav,{s}\n" for i, s in enumerate(scores)))
    Path("p.csv").write_text("path,score\n" + "".join(f"x/u{i}/vocal.mp3,{s}\n" for i, s in enumerate(scores)))
    assert evaluation.evaluate_files(Path("r.csv"), [Path("p.csv")], None)["pearson"] == pytest.approx(1)
    assert len(calls) <= 600


@pytest.mark.parametrize("letters", ["абвгдезиклмнопрст", "佃诲焚畅扳风报呆", "αβγδεζηθ", "éèüößñ"])
def test_valid_utf8_is_never_read_as_windows_text(letters):
    rng = np.random.default_rng(0)
    for size in range(1, 30):
        text = f"onset,offset,label\n0.5,1.25,{''.join(rng.choice(list(letters), size))}\n1.25,2.5,neutral\n"
        Path("a.csv").write_text(text, encoding="utf-8")
        assert read_text(Path("a.csv")) == text
