import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_recipe, pmsing, take, train

from pmsing import Detector
from pmsing.labels import MODES, checked_labels, vocabulary
from pmsing.report import findings
from singlab.errors import InputError
from singlab.io.audio import write_wav

FOUR = [*MODES, "flow"]


@pytest.mark.draws
def test_a_fourth_mode_from_training_to_the_report(lite, monkeypatch):
    folder, results = train("pnet_flow", lite | {"synthetic_size": 0.3, "number_of_epochs": 12})
    frames = np.array(results["test"]["confusion"]["frames"])
    assert results["test"]["confusion"]["classes"] == ["rest", *FOUR] and (folder / "confusion.png").stat().st_size
    assert frames[1:, 1:].trace() > 0.5 * frames[1:].sum() and frames[4, 4]  # chance is a quarter

    sides = folder / "references/test", folder / "predictions/test"
    assert "unknown label 'flow'" in pmsing("evaluate", *sides).stderr
    again = json.loads(pmsing("evaluate", *sides, "--labels", ",".join(FOUR), "--json", "--confusion", "c.png").stdout)
    assert again["confusion"]["events"] == results["test"]["confusion"]["events"] and Path("c.png").is_file()

    utterance = next(
        u
        for u in make_recipe("pnet_flow", lite | {"synthetic_size": 0.3}).dataset.utterances
        if "flow" in str(u.segments)
    )
    found = Detector.load(folder)(utterance.recording.path)
    assert list(found.seconds_by_mode()) == FOUR and found.plot()
    assert [row[0] for row in findings(found, utterance.segments).tables[0].rows] == FOUR

    monkeypatch.setattr("pmsing.normalisation.LEAST_SHARE", 0)
    monkeypatch.setattr("pmsing.normalisation.LEAST_SECONDS", 0)
    adapted, results = train("adapt", {"cache_folder": lite["cache_folder"], "pretrained": folder, "steps": 1})
    assert results["adapted"] and list(Detector.load(adapted).model.modes) == FOUR


@pytest.mark.parametrize("yaml", ["pnet_demo", "smoothing_crnn", "vd_rann"])
def test_every_network_takes_vocalsets_techniques(tiny, yaml, monkeypatch):
    monkeypatch.setattr("pmsing.data.splicing.TRAIN_REUSE", 1)
    labels = ["belt", "vocal_fry"]
    for i, (label, vowel) in enumerate((label, vowel) for label in [*labels, "breathy"] for vowel in "aei"):
        write_wav(Path(f"data/male1/scales/{label}/{vowel}.wav"), take(1, i), 16000)
    own = {key: value for key, value in tiny.items() if yaml == "pnet_demo" or key in ("device", "precision")}
    own |= {"data_folder": "data", "cache_folder": "cache", "labels": labels, "number_of_epochs": 1}
    folder, results = train(yaml, own | ({} if yaml == "pnet_demo" else {"widths": [4]}))
    model = Detector.load(folder).model
    assert (
        results["corpus_note"] == "" and model(torch.zeros(1, 9, model.frontend.size), torch.tensor([9])).shape[2] == 3
    )
    if yaml == "pnet_demo":
        own = {"cache_folder": "cache", "pretrained": folder, "number_of_epochs": 1, "target_folder": "data"}
        assert train("apnet", own)[1]["labels"] == labels


def test_a_model_keeps_its_labels(tiny, trained):
    with pytest.raises(InputError, match="are breathy, neutral, pressed, and stay so"):
        make_recipe("pnet_flow", {"cache_folder": tiny["cache_folder"], "pretrained": trained})


@pytest.mark.parametrize("labels", [[], ["a", "A"], ["rest"], ["a.b"], ["=1+1"], ["0"]])
def test_labels_that_cannot_serve_are_refused(labels):
    with pytest.raises(InputError, match="labels: "):
        checked_labels(labels)


def test_a_letter_stands_for_a_mode_unless_it_is_a_label_itself():
    known = vocabulary(labels=["Flow", "breathy", "B"])
    assert [known.get(text) for text in ("f", "b", "n", "0")] == ["Flow", "B", None, "rest"]
