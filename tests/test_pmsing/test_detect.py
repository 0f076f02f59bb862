import csv
import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, encode, flags, pmsing, sung, tone

from pmsing import Detector
from pmsing.data.synthetic.corpus import synthetic_folder
from pmsing.labels import CLASSES, MODES, vocabulary
from singlab.annotations import read_annotation
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.io.cache import Cache
from singlab.metrics import tally
from singlab.segments import to_frames


@pytest.fixture(scope="module")
def detector(trained):
    return Detector.load(trained / "model", "cpu")


@pytest.fixture(scope="module")
def recordings(cache_folder, trained):
    return sorted(synthetic_folder(Cache(cache_folder), 0, 0.3).glob("DM/*.wav"))


def spans(segments):
    return [(s.onset, s.offset, s.label) for s in segments]


def test_users_get_what_the_test_scored_alone_or_in_a_batch(detector, trained, recordings):
    stored = {path.stem: read_annotation(path, vocabulary()) for path in trained.glob("predictions/test/DM/*.csv")}
    paths = [path for path in recordings if path.stem in stored]
    assert len(paths) == 14
    for path, batched in zip(paths, detector.many(paths), strict=True):
        assert spans(detector(path)) == spans(batched) == spans(stored[path.stem])
    assert detector(Audio(paths[0]).read(), 48000) == detector(paths[0])


def test_chunks_agree_with_the_whole_recording(detector, recordings):
    samples = np.concatenate([Audio(path).read(16000) for path in recordings[:30]])
    features = detector.model.frontend(torch.from_numpy(samples))
    with torch.no_grad():
        probabilities = detector.model(features[None], torch.tensor([len(features)]))[0].numpy()
    found = detector(samples, 16000), detector.model.segments(probabilities, len(samples) / 16000)
    chunked, whole = (to_frames(segments, CLASSES, len(features), 0.01) for segments in found)
    assert len(features) > 12000 and (chunked == whole).mean() > 0.995


def test_lossless_formats_give_the_same_segments(detector, recordings, tmp_path):
    samples = np.concatenate([Audio(path).read() for path in recordings[:12]])
    flac = encode(tmp_path / "a.flac", np.stack([samples, samples]), 48000, "flac", 44100)
    assert tally([(detector(samples, 48000), detector(flac))], MODES).scores()["f_score"] >= 0.95


def test_silence_short_and_narrow_input(detector):
    assert detector(np.zeros(48000), 16000) == detector(tone(0.002), 16000) == []
    with pytest.raises(InputError, match="8000 Hz is too low"):
        detector(tone(1, 8000), 8000)


def test_notebook_calls(detector, recordings):
    found = detector(recordings[0])
    assert found.to_dataframe()["label"].tolist() == [segment.label for segment in found] != []
    assert found.plot().get_xlim() == (0, found.duration)


def test_detect_goes_on_after_a_bad_file_and_keeps_names_as_text(trained, recordings):
    shutil.copy(recordings[0], "=1+1.wav")
    Path("broken.wav").write_text("nothing")
    done = pmsing("detect", "broken.wav", "=1+1.wav", "--model", trained / "model")
    assert done.returncode == 1 and "broken.wav: cannot be read" in done.stderr and "synthetic" in done.stderr
    assert {row["file"] for row in csv.DictReader(io.StringIO(done.stdout))} == {"'=1+1.wav"}


def test_detect_never_overwrites_corrections_unasked(trained, recordings, detector):
    Path("songs").mkdir()
    for name in ("a", "b"):
        shutil.copy(recordings[0], f"songs/{name}.wav")
    Path("songs/a.TextGrid").write_text("mine")
    done = pmsing("detect", "songs", "--model", trained, "--out", "songs", "--format", "textgrid")
    assert done.returncode == 1 and "--overwrite" in done.stderr
    assert Path("songs/a.TextGrid").read_text() == "mine"
    assert spans(read_annotation(Path("songs/b.TextGrid"), vocabulary())) == spans(detector(recordings[0]))


def test_evaluate_scores_folders_and_misses_no_reference():
    for name, text in {
        "ref/x/a.txt": "0\t1\tB\n",
        "ref/b.csv": "0,1,N\n",
        "est/x/a.csv": "0,1.2,breathy\n",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert "b.csv: est holds no estimate" in pmsing("evaluate", "ref", "est").stderr
    Path("est/b.csv").write_text("onset,offset,label\n0,1,straight\n")
    common = "evaluate", "ref", "est", "--label", "straight=neutral"
    assert "F-score         0.500" in pmsing(*common, "--dcase").stdout
    for option in (("--tolerance", "0.2"), ("--rule", "released")):
        assert json.loads(pmsing(*common, "--json", *option).stdout)["f_score"] == 1


def test_light_commands_do_not_import_torch():
    write_wav(Path("songs/a.wav"), tone(2), 16000)
    Path("songs/a.csv").write_text("0,1,B\n")
    script = (
        "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); import pmsing.cli as c; c.main()"
    )
    for words in (["--help"], ["train", "--help"], ["evaluate", "songs", "songs"], ["check", "songs"]):
        done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
        assert done.returncode == 0 and done.stdout.endswith("False\n")


def test_the_wheel_trains_and_detects_outside_the_checkout(tiny, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    script = "import sys; sys.path.insert(0, 'site'); import pmsing.cli as c; print(c.__file__); c.main()"
    done = subprocess.run([sys.executable, "-c", script, "train", "pnet", *flags(tiny)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout.splitlines()[0]).resolve().is_relative_to(tmp_path)
    write_wav(Path("a.wav"), sung([57, 60]), 16000)
    done = subprocess.run([sys.executable, "-c", script, "detect", "a.wav"], capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 4 and "VocalSet" in done.stderr
    assert len(list(Path("results/pnet").glob("*/1/model/model.safetensors"))) == 1


def test_many_reads_each_open_file_and_array_before_the_caller_moves_on(trained, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)
    detector, paths = Detector.load(trained), [Path(f"{seconds}.wav") for seconds in (1, 2, 3)]
    for path in paths:
        write_wav(path, sung([60] * int(path.stem), seconds=0.8), 16000)

    def sources():
        yield from [*paths, "missing.wav"]
        for path in paths:
            with path.open("rb") as file:
                yield file

    found, alone = list(detector.many(sources())), [detector(path) for path in paths]
    assert isinstance(found.pop(3), InputError)
    assert [one.duration for one in found] == [1, 2, 3] * 2
    assert [[s.label for s in one] for one in found] == [[s.label for s in one] for one in alone] * 2
