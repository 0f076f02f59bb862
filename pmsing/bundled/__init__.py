"""The detector that comes with singlab: its model folder, and the recipe that makes it."""

from pathlib import Path

BUNDLED = Path(__file__).with_name("model")
