"""The README.md of a model folder, which the Hugging Face Hub shows as the model's card."""

import logging
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from singlab.io.files import digest, write_text
from singlab.io.text_table import markdown_text

logger = logging.getLogger(__name__)

CARD = "README.md"
STAMP = "<!-- Written by singlab: {} -->\n"  # with a hash of the text above, by which an edit is noticed
METADATA = "---\nlibrary_name: singlab\npipeline_tag: audio-classification\ntags: [singing, speechbrain]\n---"
# By a word in the name of a corpus or an encoder.
KNOWN_TERMS = {
    "vocalset": "VocalSet (Wilkins et al. 2018) is under CC BY 4.0, so keep this credit.",
    "pmsing": "PMSing is given out under signed terms. Check that yours let you share a model.",
    "whisper": "OpenAI's Whisper models are under Apache-2.0 or MIT, as each one's card says.",
    "wav2vec2-base": "Meta's wav2vec2-base models are under Apache-2.0.",
    "cross": "The authors of CROSS (Lee and Nam 2019) state no licence, so **ask them before you share this model**.",
}


class CardFacts(NamedTuple):
    """What holds for every model of one task."""

    purpose: str  # may name the {labels}
    command: str
    limits: tuple[str, ...]


def corpora_of(provenance: Mapping[str, Any]) -> list[str]:
    if "corpus" not in provenance:
        return []
    note = f" ({note})" if (note := provenance.get("corpus_note")) else ""
    note += " (a debug run)" * bool(provenance.get("debug"))
    earlier = provenance.get("pretrained_on", [])
    own = [provenance["corpus"] + note] if provenance.get("epochs", 1) else []  # or it was only tested
    return list(dict.fromkeys(earlier + own))


def _known_terms(name: str, words: tuple[str, ...]) -> str:
    return " ".join(KNOWN_TERMS[word] for word in words if word in name.lower())


def _terms(config: Mapping[str, Any]) -> Iterator[str]:
    provenance, frontend = config["provenance"], config["frontend"]["arguments"]
    yield "The terms of the training data may bind this model. " + _known_terms(
        " ".join(corpora_of(provenance)), ("vocalset", "pmsing")
    )
    timbre = provenance.get("timbre_encoder")
    if speech := provenance.get("speech_encoder") or (frontend.get("weights_hash") and frontend["source"]):
        known = _known_terms(speech, ("whisper", "wav2vec2-base"))
        yield f"It contains layers of the speech encoder {markdown_text(speech)}, whose licence applies. {known}"
    elif timbre and timbre.startswith("trained on"):
        yield f"It contains a timbre encoder that singlab {markdown_text(timbre)}."
    elif timbre:
        yield f"It contains the weights of a timbre encoder: {markdown_text(timbre)}. {KNOWN_TERMS['cross']}"
    else:
        yield "It contains no one else's pretrained encoder."
    yield (
        "`config.json` holds no audio. It does hold the names of the corpus and perhaps of its singers, and a "
        "fingerprint of each recording, by which someone who has a recording can tell that it was used."
    )


def _limits(provenance: Mapping[str, Any], facts: CardFacts) -> Iterator[str]:
    if provenance.get("debug"):
        yield "**It comes from a debug run of a few batches, and means nothing.**"
    if (corpora := corpora_of(provenance)) and all(
        name.startswith("synthetic") and " and " not in name for name in corpora
    ):
        yield "**It has heard synthetic singing alone.** Its scores say nothing about real voices."
    if singer := provenance.get("adapted_to"):
        yield f"It is adapted to one singer ({markdown_text(str(singer))}), and is for that singer alone."
    yield "It is for recordings of one unaccompanied voice, and not for medical diagnosis."
    yield from facts.limits


def write_card(folder: Path, config: Mapping[str, Any], facts: CardFacts, scores: str = "") -> None:
    """`config` is the folder's, and `scores` a run's summary of its test."""

    def listed(items: Iterator[str]) -> str:
        return "\n".join(f"- {item.strip()}" for item in items)

    provenance = config["provenance"]
    trained = [f"Corpus: {markdown_text(', then '.join(corpora_of(provenance)) or 'unknown')}."]
    settings = {"Split": "split", "Settings": "yaml", "Epochs": "epochs", "Seed": "seed"}
    trained += [
        f"{title}: {markdown_text(str(provenance[key]))}." for title, key in settings.items() if provenance.get(key)
    ]
    sections = [
        METADATA,
        f"# A {config['task']} model for singlab",
        facts.purpose.format(labels=markdown_text(", ".join(config["labels"]))),
        "## Use",
        f"With singlab installed, and this folder's path or `hf://user/repo` as MODEL:\n\n    {facts.command}",
        "## Training data",
        listed(iter(trained)),
        "## Scores",
        textwrap.indent(scores, "    ") if scores else "This model has not been tested.",
        "## Limits",
        listed(_limits(provenance, facts)),
        "## Terms",
        listed(_terms(config)),
    ]
    text = "\n\n".join(sections) + "\n\n"
    write_text(folder / CARD, text + STAMP.format(digest(text)))


def keep_edited_card(folder: Path) -> None:
    """Copies a card that someone has changed to beside the model folder, which is about to be replaced."""
    if not (folder / CARD).is_file():
        return
    text = (content := (folder / CARD).read_bytes()).decode(errors="replace").replace("\r\n", "\n")
    written, stamp = text[: (place := text.rfind(STAMP[:4]))], text[place:]
    if stamp != STAMP.format(digest(written)):
        (kept := folder.with_name(f"{folder.name}_README_{digest(text)[:8]}.md")).write_bytes(content)
        logger.warning("%s is written anew. Your edited one is kept as %s", folder / CARD, kept)
