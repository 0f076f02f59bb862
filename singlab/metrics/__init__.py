"""Scores. Nothing here imports torch."""

from singlab.metrics.events import RULES, TOLERANCE, Tally, tally

__all__ = ["RULES", "TOLERANCE", "Tally", "tally"]
