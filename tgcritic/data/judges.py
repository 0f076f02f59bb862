"""The twelve judges' scores in the TG-Critic authors' sheet, and how far they agree (section 3.2)."""

from typing import TYPE_CHECKING

import numpy as np

from singlab.errors import InputError, Problems
from singlab.io.delimited import number, read_table
from singlab.io.files import read_text
from singlab.io.text_table import fraction, span
from singlab.metrics.bootstrap import interval
from singlab.metrics.ratings import pearson
from singlab.tables.figures import Description
from tgcritic.data.public import find_sheet
from tgcritic.data.ratings import sheet_name

if TYPE_CHECKING:
    from singlab.training.settings import Settings

JUDGES = [f"judge{i}" for i in range(1, 13)]


def agreement(settings: "Settings") -> Description:
    if (folder := getattr(settings.keys, "sheets_folder", None)) is None:
        raise InputError("pass --sheets_folder=DIR, a copy of github.com/YuejieGao/TG-CRITIC")
    path, problems = find_sheet(folder, "groundtruthfiles.csv"), Problems()
    names = [*JUDGES, "official score"]
    table = read_table(path, read_text(path), {name: [name] for name in ["audio", *names]}, ["audio", *names])
    found, singers = [], []
    for row in (row for row in table.rows if "_" in row[table.columns["audio"]]):  # the rest are summaries
        with problems.collect(f"{path}:{row.line}: "):
            *cells, official = (row[table.columns[name]] for name in names)
            found.append([*map(number, cells), number(official) if official else np.nan])
            singers.append(sheet_name(row[table.columns["audio"]])[1])
    problems.raise_any()
    if len(found) < 3:
        raise InputError(f"{path}: rates too few recordings to compare the judges")
    scores, official_scores = np.array(found)[:, :-1], np.array(found)[:, -1]

    def line(name: str, x: np.ndarray, y: np.ndarray) -> list[str]:
        known = ~np.isnan(y)
        x, y = x[known], y[known]
        bounds = interval(lambda index: pearson(x[index], y[index]), np.array(singers)[known].tolist())
        return [name, str(len(x)), fraction(pearson(x, y)), span(bounds)]

    mean, rows = scores.mean(axis=1), [["Comparison", "Recordings", "Pearson", "95% interval"]]
    rows.append(line("The judges' mean and PESnQ-DS's own scores", mean, official_scores))
    rows += [line(f"Judge {i} and the mean", own, mean) for i, own in enumerate(scores.T, 1)]
    return Description("the TG-Critic authors' ratings of PESnQ-DS and NUS48E", rows)
