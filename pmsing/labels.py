"""The classes of a phonation model, and the ways in which people write them."""

from collections.abc import Mapping, Sequence

from singlab.annotations import Vocabulary
from singlab.errors import InputError
from singlab.io.files import name_key
from singlab.segments import IGNORE, REST

MODES = ("breathy", "neutral", "pressed")  # the labels, unless a YAML's `labels` names others
FLOW = "flow"  # the field's fourth mode
CLASSES = (REST, *MODES)  # a network's outputs for those, in order
MOST_LABELS = 64
ABBREVIATIONS = {"b": "breathy", "n": "neutral", "p": "pressed", "f": FLOW, "0": REST}
# The first eight are told apart with any colour vision.
COLOURS = {"breathy": "#56b4e9", "neutral": "#009e73", "pressed": "#d55e00", IGNORE: "#bbbbbb"}
MORE_COLOURS = (
    *("#e69f00", "#cc79a7", "#0072b2", "#f0e442", "#999933", "#882255", "#44aa99", "#aa4499", "#ddcc77", "#8877dd"),
    *("#cc6677", "#117733", "#6699cc", "#aa7744", "#ee8866", "#99ddff", "#777777"),
)


def checked_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels, if they can name classes in files, in results and in messages."""
    keys = [name_key(label) for label in labels]
    if not 1 <= len(labels) <= MOST_LABELS:
        raise InputError(f"labels: expected 1 to {MOST_LABELS}, not {len(labels)}")
    for label, key in zip(labels, keys, strict=True):
        if key in (REST, IGNORE):
            raise InputError(f"labels: leave out '{label}', which every model knows")
        if keys.count(key) > 1:
            raise InputError(f"labels: '{label}' stands twice")
        if not label[:1].isalpha() or not label.isprintable() or {".", ","} & set(label):
            raise InputError(f"labels: '{label}' must start with a letter, and hold no point or comma")
    return tuple(labels)


def vocabulary(label_map: Mapping[str, str] | None = None, labels: Sequence[str] = MODES) -> Vocabulary:
    """`label_map` adds spellings, such as {"belt": "pressed", "flow": "ignore"}."""
    plain = Vocabulary(labels)
    short = {text: label for text, label in ABBREVIATIONS.items() if plain.get(label) and not plain.get(text)}
    return Vocabulary(labels, short, label_map or {})


def colours(labels: Sequence[str]) -> dict[str, str]:
    """Of each label, and of `ignore`. A mode has the same one in any label set."""
    others = [label for label in labels if label not in COLOURS]
    return COLOURS | {label: MORE_COLOURS[i % len(MORE_COLOURS)] for i, label in enumerate(others)}
