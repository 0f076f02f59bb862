"""Rows of text in aligned columns."""

import re
from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left and the others right."""
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(max(map(len, rows)))]
    return "\n".join(
        "  ".join(cell.rjust(widths[i]) if i else cell.ljust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    )


def fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def span(bounds: Sequence[float] | None) -> str:
    return "{:.2f} to {:.2f}".format(*bounds) if bounds else "-"


def markdown_text(text: str) -> str:
    """On one line, and with nothing that Markdown would take for markup."""
    return re.sub(r"([\\|*`<]|(?<!\w)_|\](?=\())", r"\\\1", " ".join(text.split()))
