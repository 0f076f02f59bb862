"""The phonation modes, and the ways in which people write them."""

from collections.abc import Mapping

from singlab.annotations import Vocabulary
from singlab.segments import IGNORE, REST

MODES = ("breathy", "neutral", "pressed")
CLASSES = (REST, *MODES)  # a network's outputs, in order
# Told apart with any colour vision.
COLOURS = {"breathy": "#56b4e9", "neutral": "#009e73", "pressed": "#d55e00", IGNORE: "#bbbbbb"}


def vocabulary(label_map: Mapping[str, str] | None = None) -> Vocabulary:
    """`label_map` adds spellings, such as {"belt": "pressed", "flow": "ignore"}."""
    return Vocabulary(MODES, {"b": "breathy", "n": "neutral", "p": "pressed", "0": REST}, label_map or {})
