"""Model cards, and hf:// against a server on loopback that answers as the Hub does."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import make_recipe, sung
from huggingface_hub import ModelCard, constants

from pmsing import BUNDLED, Detector
from singlab.errors import InputError
from singlab.model_card import CardFacts, write_card
from singlab.model_folder import model_digest

FIRST, SECOND = "1" * 40, "2" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves hub/<user>/<repo>/<commit>/. A branch is a file beside those that holds its commit."""

    def do_GET(self):
        self.server.asked.append(f"{self.command} {self.path}")
        _, user, name, _, revision, file = self.path.split("/", 5)
        home = self.server.root / user / name
        commit = (home / revision).read_text() if (home / revision).is_file() else revision
        places = {"RepoNotFound": home, "RevisionNotFound": home / commit, "EntryNotFound": home / commit / file}
        error = next((code for code, path in places.items() if not path.exists()), None)
        content = b"" if error else (home / commit / file).read_bytes()
        self.send_response(404 if error else 200)
        headers = {"X-Error-Code": error} if error else {"ETag": hashlib.sha1(content).hexdigest()}
        for key, value in (headers | {"X-Repo-Commit": commit, "Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.asked, address = tmp_path / "hub", [], f"http://127.0.0.1:{server.server_port}"
    settings = {"ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "hub_cache"), "HF_HUB_OFFLINE": False}
    settings |= {"HF_HUB_DISABLE_IMPLICIT_TOKEN": True, "HF_HUB_DISABLE_TELEMETRY": True}
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in (settings | {"HUGGINGFACE_CO_URL_TEMPLATE": template}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr("huggingface_hub.file_download.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def upload(folder, repository, commit=FIRST, branch="main", inside=""):
    shutil.copytree(folder, Path("hub", repository, commit, inside))
    Path("hub", repository, branch).write_text(commit)
    return Path("hub", repository, commit, inside)


def test_a_model_on_the_hub_gives_its_folders_results_from_two_files(hub, monkeypatch):
    stored, samples = upload(BUNDLED, "lab/modes"), sung([57, 60, 64])
    (stored / "modeling.py").write_text("raise SystemExit")
    (stored / "pytorch_model.bin").write_text("a pickle")
    assert Detector.load("hf://lab/modes")(samples, 16000) == Detector.load()(samples, 16000) != []
    fetched = [line for line in hub.asked if line.startswith("GET")]
    assert fetched == ["GET /lab/modes/resolve/main/config.json", f"GET /lab/modes/resolve/{FIRST}/model.safetensors"]
    hub.asked.clear()
    Detector.load("hf://lab/modes/")
    assert set(hub.asked) == {"HEAD /lab/modes/resolve/main/config.json"}
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Detector.load("hf://lab/modes").model.corpora


def test_revisions_folders_and_fine_tuning(hub, trained, tiny):
    upload(BUNDLED, "lab/modes", branch="v1")
    upload(trained / "model", "lab/modes", SECOND, inside="run/model")
    assert model_digest(Path("hf://lab/modes@v1")) == model_digest(BUNDLED)
    keys = {key: tiny[key] for key in ("cache_folder", "synthetic_size", "device")}
    recipe = make_recipe("pnet_demo", keys | {"pretrained": "hf://lab/modes/run/model"})
    assert recipe.inputs["pretrained"] == model_digest(trained) and "hf://lab/modes" in recipe.settings.source


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("hf://lab", "expected hf://user/repo"),
        ("hf://lab/other/../..", "expected hf://user/repo"),
        ("hf://lab/absent", "no such repository"),
        ("hf://lab/a name", "not a valid repository name"),
        ("hf://lab/other@v9", "no such branch"),
        ("hf://lab/other/nothing", "not a model folder"),
        ("hf://lab/other", "not a singlab model"),
    ],
)
def test_a_bad_name_or_another_librarys_model_is_refused_before_its_weights(hub, source, cause):
    (upload(BUNDLED, "lab/other") / "config.json").write_text('{"model_type": "bert", "auto_map": {}}')
    with pytest.raises(InputError, match=f"^{source}: {cause}"):
        Detector.load(source)
    assert not any("safetensors" in line for line in hub.asked)


def test_a_runs_card_has_its_data_scores_and_limits(trained):
    card, results = ModelCard.load(trained / "model/README.md"), json.loads((trained / "results.json").read_text())
    assert card.data.library_name == "singlab" and f"{results['test']['f_score']:.3f}" in card.text
    assert "Corpus: synthetic" in card.text and "heard synthetic singing alone" in card.text
    assert str(trained.parent) not in card.text and "no one else's pretrained encoder" in card.text


@pytest.mark.parametrize(
    ("provenance", "frontend", "words"),
    [
        ({"timbre_encoder": "CROSS"}, {}, "ask them before you share"),
        ({"speech_encoder": "whisper-base"}, {}, "Apache-2.0 or MIT"),
        ({}, {"source": "wavlm-base", "weights_hash": "1"}, "wavlm-base, whose licence applies"),
        ({"pretrained_on": ["VocalSet clips"]}, {}, "CC BY 4.0"),
        ({"adapted_to": "<b>Ann</b> [x](y)"}, {}, r"(\<b>Ann\</b> [x\](y))"),
    ],
)
def test_a_card_names_the_terms_of_what_is_inside(provenance, frontend, words):
    config = {"task": "quality", "labels": ["A"], "frontend": {"arguments": frontend}}
    write_card(Path(), config | {"provenance": {"corpus": "mine", **provenance}}, CardFacts("", "", ()))
    assert words in (text := Path("README.md").read_text()) and "synthetic singing alone" not in text


def test_an_edited_card_outlives_the_saving_of_its_model():
    model = Detector.load().model
    for _ in range(2):
        model.save(Path("run/model"), model.provenance)
    assert [path.name for path in Path("run").iterdir()] == ["model"]
    edited = Path("run/model/README.md").read_text().replace("library_name", "license: mit\nlibrary_name")
    Path("run/model/README.md").write_text(edited)
    model.save(Path("run/model"), model.provenance)
    assert [path.read_text() for path in Path("run").glob("*.md")] == [edited]
