"""A table as Markdown, LaTeX and CSV."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from singlab.io.delimited import format_table
from singlab.io.files import write_text
from singlab.io.text_table import markdown_text
from singlab.tables.collect import Cell, Collected
from singlab.tables.figures import Description, Plot
from singlab.tables.jobs import Table

VALIDATION = "Validation score"
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"$\sim$", "^": r"\^{}", "<": "$<$", ">": "$>$", "|": "$|$"},
    **{
        "±": r"$\pm$",
        "λ": r"$\lambda$",
        "τ": r"$\tau$",
        "Δ": r"$\Delta$",
        "→": r"$\to$",
        "[": "{[}",
        "]": "{]}",
    },
}


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: list[list[str]]  # the header first
    notes: list[str]
    data: Sequence[Sequence[object]]  # the CSV's rows
    plots: Sequence[Plot] = ()

    def markdown(self) -> str:
        lines = ["| " + " | ".join(map(markdown_text, row)) + " |" for row in self.rows]
        lines.insert(1, "|" + "---|" * len(self.rows[0]))
        return "\n".join([f"**{markdown_text(self.title)}**", "", *lines, "", *map(markdown_text, self.notes)]) + "\n"

    def latex(self) -> str:
        def escape(text: str) -> str:
            return "".join(LATEX.get(character, character) for character in text)

        header, *body = (" & ".join(map(escape, row)) + r" \\" for row in self.rows)
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}\centering",
            rf"\caption{{{escape(' '.join([self.title + '.', *self.notes]))}}}",
            r"\resizebox{\linewidth}{!}{\begin{tabular}{l" + "r" * (len(self.rows[0]) - 1) + "}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, stem: Path) -> list[Path]:
        texts = {".md": self.markdown(), ".csv": format_table(self.data), ".tex": self.latex()}
        paths = [stem.with_name(stem.name + suffix) for suffix in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            write_text(path, text)
        return paths + [path for plot in self.plots for path in plot.write(stem, self.notes[0])]


def _bounds(bounds: Sequence[float] | None, digits: int, sign: str = "") -> str:
    return " [{}, {}]".format(*(f"{edge:{sign}.{digits}f}" for edge in bounds)) if bounds else ""


def _measured(cell: Cell, digits: int, seeds: int) -> str:
    if cell.mean is None:
        return "-"
    deviation = "" if cell.deviation is None else f" ± {cell.deviation:.{digits}f}"
    partial = f" ({len(cell.values)} of {seeds} seeds)" if len(cell.values) < seeds else ""
    return f"{cell.mean:.{digits}f}{deviation}{_bounds(cell.interval, max(digits - 1, 1))}{partial}"


def _compared(cell: Cell, digits: int) -> str:
    if cell.difference is None:
        return ""
    return f"{cell.difference:+.{digits}f}{_bounds(cell.difference_interval, max(digits - 1, 1), '+')}"


def _size(table: Table) -> str:
    return "small (--quick)" if table.quick else "full size"


def results_sheet(table: Table, collected: Collected) -> Sheet:
    spec, cells = table.spec, collected.cells
    shown, results = spec.shown, [own for row in collected.results.values() for own in row]
    best = set(collected.best.values())
    columns = [["Model", *(row.name + " (best)" * (row.name in best) for row in shown)]]
    if collected.validation:
        scores = (collected.validation.get(row.name, Cell()) for row in shown)
        columns.append([VALIDATION, *(_measured(cell, 3, len(spec.seeds)) for cell in scores)])
    for column in spec.columns:
        own = [cells[row.name, column.name] for row in shown]
        columns.append([column.name, *(_measured(cell, column.digits, len(spec.seeds)) for cell in own)])
        if any(cell.difference is not None for cell in own):
            columns.append([f"Δ from {spec.compare_with}", *(_compared(cell, column.digits) for cell in own)])
        if any(cell.paper for cell in own):
            columns.append([f"{column.name} (paper)", *(cell.paper for cell in own)])

    def distinct(names: Sequence[str]) -> str:
        return "; ".join(dict.fromkeys(names)) or "none yet"

    corpus = distinct([r["corpus"] + (f" ({n})" if (n := r.get("corpus_note")) else "") for r in results])
    devices = distinct([f"{r['device']}, {r['precision']}" for r in results])
    over = f"Mean ± deviation over the {'folds' if spec.fold_by_seed else 'seeds'}"
    notes = [
        f"Corpus: {corpus}. Models: {_size(table)}. Hardware: {devices}.",
        f"{over if spec.seeds[1:] else 'Seed'} {', '.join(map(str, spec.seeds))}.",
    ]
    if keys := [r["selected_by"] for name in collected.validation for r in collected.results[name] if "valid" in r]:
        notes.append(f"The best row of a sweep is chosen by its validation {distinct(keys)}, and by no test score.")
    if splits := [r["split"] for r in results if r.get("split")]:
        notes.append(f"Split: {distinct(splits)}.")
    if any(cell.interval for cell in cells.values()):
        notes.append("Brackets hold 95% bootstrap intervals over the test set's songs or singers, paired for Δ.")
    if any(cell.paper for cell in cells.values()):
        notes.append("(paper): the printed value, on the paper's own data; not measured here.")
    notes += [
        f"The {name} columns are empty, as no folder was given: pass --{option}=DIR."
        for name, option in spec.test_sets.items()
        if name not in spec.given_sets
    ]
    notes += [spec.note.strip()] * bool(spec.note) + [f"Missing: {gap}." for gap in collected.gaps]

    header = "row column mean deviation seeds low high difference difference_low difference_high paper corpus size best"
    data: list[Sequence[object]] = [header.split()]
    for row in shown:
        named = {VALIDATION: collected.validation[row.name]} if row.name in collected.validation else {}
        for name, cell in (named | {column.name: cells[row.name, column.name] for column in spec.columns}).items():
            spread = [
                *(cell.interval or (None, None)),
                cell.difference,
                *(cell.difference_interval or (None, None)),
            ]
            figures = [x if x is None else round(x, 6) for x in (cell.mean, cell.deviation, len(cell.values), *spread)]
            data.append([row.name, name, *figures, cell.paper, corpus, _size(table), "yes" * (row.name in best)])
    plots = [draw(spec, collected) for draw in spec.figures if results]
    return Sheet(spec.title, [list(row) for row in zip(*columns, strict=True)], notes, data, plots)


def corpus_sheet(table: Table, description: Description) -> Sheet:
    """A corpus's description, with the paper's rows below it."""
    corpus, rows = description.corpus, description.rows
    printed = [[f"Paper: {first}", *rest] for first, *rest in table.spec.paper_rows]
    notes = [f"Corpus: {corpus}.", *["Paper: printed values, not measured here."] * bool(printed)]
    data = [
        [*rows[0], "Corpus"],
        *([*row, corpus] for row in rows[1:]),
        *([*row, "paper"] for row in printed),
    ]
    notes += [table.spec.note.strip()] * bool(table.spec.note)
    return Sheet(table.spec.title, rows + printed, notes, data, description.plots)
