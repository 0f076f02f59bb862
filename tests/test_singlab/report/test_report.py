import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, pmsing, sung, tone

from pmsing import Detection, Meter
from pmsing.report import findings, measured_findings
from singlab.errors import InputError
from singlab.io.audio import Audio, write_wav
from singlab.report import ReportWriter, media
from singlab.segments import Segment as S
from tgcritic import Assessment
from tgcritic.assessment import CurvePoint
from tgcritic.report import findings as quality_findings

HOSTILE = "<img src=x onerror=alert(1)> #1?.wav"
FOUND = Detection([S(0.2, 1, "breathy"), S(1.5, 2.1, "neutral"), S(2.5, 3, "pressed"), S(3.4, 3.8, "neutral")], 4)
TRUE = [S(0.25, 1, "breathy"), S(1.1, 1.3, "pressed"), S(1.5, 2.1, "pressed"), S(2.2, 3, "pressed")]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("data:", "blob:")) or request.is_navigation_request() or faults.append(request)
        ),
    )
    yield page
    page.close()
    assert not faults


def test_errors_are_explained():
    result = findings(FOUND, TRUE)
    assert [result.summary[name] for name in ("Hits", "Misses", "False alarms")] == ["1", "3", "3"]
    assert [(row[1], row[3]) for row in result.tables[1].rows] == [
        ("miss", "nothing was detected"),
        ("miss", "pressed taken for neutral"),
        ("false alarm", "pressed taken for neutral"),
        ("miss", "onset 0.30 s late"),
        ("false alarm", "onset 0.30 s late"),
        ("false alarm", "the reference has rest here"),
    ]
    assert result.tables[0].rows[1] == ["neutral", "1.0", "43%", "2"]


def test_in_a_browser_a_click_plays_the_segment_and_names_stay_text(page):
    write_wav(Path(HOSTILE), tone(4), 16000)
    writer = ReportWriter(Path("index.html"), {Path(HOSTILE): HOSTILE, Path("bad.wav"): "bad"}, None)
    writer.name_model("Phonation", Path("run/model"), ["synthetic</p><script>alert(2)</script>"])
    assessment = Assessment("A", {"A": 0.7, "M": 0.2, "I": 0.1}, 0.8, [CurvePoint(0, 3, 0.9), CurvePoint(1, 4, 0.7)])
    writer.add(Path(HOSTILE), quality_findings(assessment, findings(FOUND, TRUE)))
    writer.finish(["bad.wav: the file is empty"])
    page.goto(Path("index.html").resolve().as_uri())
    assert "bad.wav: the file is empty" in page.inner_text("main")
    page.click("main a")
    assert page.inner_text("h1") == HOSTILE and "<script>alert(2)" in page.inner_text("header")
    assert [page.locator(name).count() for name in (".hit", ".miss", ".false-alarm", ".dot", "img")] == [2, 3, 3, 2, 1]

    picture, block = page.locator("img").bounding_box(), page.locator(".block").nth(1).bounding_box()
    assert (block["x"] - picture["x"]) / picture["width"] == pytest.approx(1.5 / 4, abs=0.003)
    page.evaluate("() => { window.done = new Promise((end) => document.querySelector('audio').onpause = end) }")
    page.locator(".block").nth(1).click()
    played = page.evaluate("async () => { await done; return [audio.played.start(0), audio.played.end(0)] }")
    assert played[0] == pytest.approx(1.5, abs=0.01) and 2.1 <= played[1] < 3
    page.click("#zoom-in")
    assert page.locator("img").bounding_box()["width"] == pytest.approx(2 * picture["width"], abs=2)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_page_opens_on_the_whole_recording_and_clips_no_label(page, width):
    write_wav(path := Path("a.wav"), sung([57, 60, 64, 69] * 8, seconds=0.8), RATE)
    meter = Meter.load()
    ReportWriter(Path("a.html"), {path: "a"}, None).add(path, measured_findings(meter(path), meter.model.provenance))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(Path("a.html").resolve().as_uri())
    assert page.evaluate("() => [document.documentElement, view].every((e) => e.scrollWidth === e.clientWidth)")
    low, high = (page.locator(".mark").nth(i).bounding_box() for i in (0, 3))
    assert (
        page.locator(".mark").count() == 32 and high["y"] < low["y"] - 100 and "never heard" in page.inner_text("body")
    )
    for _ in range(5):
        assert page.evaluate("() => labelled.every((e) => e.scrollWidth <= e.clientWidth)")
        page.click("#zoom-in")
    assert page.locator(".mark").first.inner_text() == "A3" and page.locator(".block").first.inner_text().endswith("%")


def test_the_embedded_sound_and_picture_keep_time():
    from matplotlib.image import imread

    samples = np.concatenate([np.zeros(16000 * 150), tone(20, hz=2000), np.zeros(16000 * 30)])
    Path("a.mp3").write_bytes(media.sound(Audio(samples[16000 * 149 : 16000 * 151], 16000)))
    assert np.argmax(np.abs(Audio("a.mp3").read(16000)) > 0.1) == pytest.approx(16000, abs=16)
    Path("a.jpg").write_bytes(media.spectrogram(Audio(samples, 16000), 200))
    image = imread("a.jpg").sum(axis=2)
    columns = np.flatnonzero(image[192] > 550) / image.shape[1] * 200
    assert (columns[0], columns[-1]) == pytest.approx((150, 170), abs=0.1)


def test_detect_writes_the_report_and_replaces_only_a_report(trained):
    write_wav(Path("a.wav"), sung([57, 60, 62]), RATE)
    Path("a.txt").write_text("0\t1\tB\n")
    done = pmsing("detect", "a.wav", "--model", trained / "model", "--report", "a.html", "--reference", "a.txt")
    assert done.returncode == 0 and done.stdout.startswith("onset,offset,label")
    assert "trained on: synthetic" in (text := Path("a.html").read_text()) and "Misses" in text
    assert ReportWriter(Path("a.html"), {Path("a.wav"): "a"}, None).pages == {Path("a.wav"): Path("a.html")}
    Path("mine.html").write_text("<p>mine</p>")
    for name, cause in (("mine.html", "not a singlab report"), ("a.wav", "ends in .html")):
        with pytest.raises(InputError, match=cause):
            ReportWriter(Path(name), {Path("a.wav"): "a"}, None)
