"""Self-contained HTML pages: the audio, its spectrogram, and what a model found, on one timeline."""

from singlab.report.page import Block, Findings, Lane, Table
from singlab.report.writer import ReportWriter

__all__ = ["Block", "Findings", "Lane", "ReportWriter", "Table"]
