"""Self-contained HTML pages: the audio, its spectrogram, and what a model found, on one timeline."""

from singlab.report.findings import Block, Findings, Lane, Plot, Table
from singlab.report.writer import ReportWriter

__all__ = ["Block", "Findings", "Lane", "Plot", "ReportWriter", "Table"]
