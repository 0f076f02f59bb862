import numpy as np
import pytest
from helpers import random_segments

from pmsing.labels import vocabulary
from singlab.annotations import FORMATS, Vocabulary, format_annotation, read_annotation
from singlab.errors import InputError
from singlab.segments import Segment as S

CLEAN = [S(0.5, 1.25, "breathy"), S(1.25, 62, "pressed")]
AUDITION = "Name\tStart\tDuration\tTime Format\tType\tDescription\n"


def read(tmp_path, text, encoding="utf-8", name="song.csv", duration=None, label_map=None):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_annotation(tmp_path / name, vocabulary(label_map), duration)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_back(tmp_path, name):
    rng = np.random.default_rng(0)
    for count in (0, 1, 30):
        segments = [*random_segments(rng, count, grid=0.013), *[S(3700.5, 3701, "ignore")] * (count > 1)]
        assert read(tmp_path, format_annotation(segments, 4000, name), name=f"a{FORMATS[name].suffix}") == segments


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "onset,offset,label\n0.5,1.25,breathy\n1.25,62,pressed\n",
        "My song;;\r\n\r\nOnset (s);Offset (s);Label\r\n1,25;62; Pressed \r\n;;\r\n0,5;1,25;B\r\n",
        'label,start,end\nb,"0,5","1,25"\nrest,0,0.5\nP,1.25,62',
        "0.5\t1.25\tB\n\\\t100\t200\n1.25\t62\tP\n3\t3\tcough\n",
        "Take 2\n0.5 1.25 B\n1.25  62 P\n",
        "0.5,1,0.75,breathy\n1.25,2,60.75,pressed\n",
        "#,Name,Start,End,Length\nR1,B,0.5,1.25,0.75\nM1,Chorus,1,,\nR2,P,0:01.250,1:02.000,1:00.750\n",
        AUDITION + "B\t0:00.500\t0:00.750\tdecimal\tCue\t\nMarker 02\t0:01.250\t1:00.750\tdecimal\tCue\tpressed\n",
        AUDITION + "B\t24000\t36000\t48000 Hz\tCue\t\nP\t60000\t2916000\t48000 Hz\tCue\t\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == CLEAN


def test_every_fault_is_named_with_its_line(tmp_path):
    rows = ["0,1,breathy", "0.5,2,neutral", "3,2.5,pressed", "4,5,belt", "6,99,b", "x,8,n", "-1,0,n", "7,7,p"]
    with pytest.raises(InputError) as caught:
        read(tmp_path, "\n".join(["onset,offset,label", *rows]), duration=10)
    causes = [
        "overlaps",
        "before its start",
        "unknown label 'belt'",
        "past the audio",
        "not a number",
        "before the",
        "point",
    ]
    lines = str(caught.value).splitlines()
    assert len(lines) == len(causes)
    for number, cause in enumerate(causes, 3):
        assert any(f"song.csv:{number}: " in line and cause in line for line in lines)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("onset,offset,label\n0,5,1,25,breathy\n", "decimal commas"),
        ("onset,offset,label\n0,5,1,0,breathy\n", "decimal commas"),
        ("t,dur,what\n0,5,breathy\n", "name the columns"),
        ("onset_ms,offset_ms,label\n0,500,breathy\n", "name the columns"),
        ("onset,offset,label,label\n0,1,b,n\n", "two columns"),
        ("file,onset,offset,label\na,0,1,b\nb,1,2,b\n", "several recordings"),
        (AUDITION + "B\t00:00:01:05\t00:00:01:00\t30 fps\tCue\t\n", "time format"),
        ("Dear reader\n", "no header"),
    ],
)
def test_ambiguous_files_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_label_map_and_rounding_slack(tmp_path):
    text = "0.5,1.251,Airy\n1.25,62.02,belt\n"
    assert read(tmp_path, text, duration=62, label_map={"airy": "B", "belt": "pressed"}) == CLEAN


def test_textgrid_faults_name_their_line(tmp_path):
    text = format_annotation([S(0, 1, "neutral"), S(1, 2, "neutral"), S(2, 3, "flow")], 3, "textgrid")
    line = next(i for i, row in enumerate(text.splitlines(), 1) if "flow" in row)
    with pytest.raises(InputError, match=f"a.TextGrid:{line}: unknown label 'flow'"):
        read(tmp_path, text, "utf-16", "a.TextGrid")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("audition_bom_crlf.csv", "only point markers"),
        ("audition_bom_lf.csv", "only point markers"),
        ("audition_nobom.csv", "only point markers"),
        ("audition_mixed_types.csv", "only point markers"),
        ("audacity_labels.txt", "unknown label 'her kind'"),
        ("audacity_spectral.txt", ":1: unknown label 'SP'"),
        ("praat_jingju.TextGrid", "name one interval tier"),
        ("praat_short_utf8.TextGrid", "unknown label 'ð'"),
        ("reaper_regions_markers.csv", ":2: unknown label 'Introduction'"),
        ("sonicvisualiser_regions.csv", ":1: unknown label 'intro'"),
    ],
)
def test_real_exports_are_refused_for_their_true_cause(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_annotation(shared / "data/annotation-exports" / name, vocabulary())


def test_a_real_export_is_read_once_its_labels_are_known(shared):
    class Anything(Vocabulary):
        def get(self, text):
            return text

    segments = read_annotation(shared / "data/annotation-exports/sonicvisualiser_regions.csv", Anything([]))
    assert segments[1] == S(19.098413, 20.31746, "title")
