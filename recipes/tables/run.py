"""Trains what a table lacks and writes it as Markdown, CSV and LaTeX.

    python recipes/tables/run.py hparams/tables/pnet_table2.yaml --data_folder=DIR

Without --data_folder it uses the built-in synthetic corpus. --quick uses small models, for 2 cores.
"""

import sys

from singlab.errors import console
from singlab.tables.cli import run_table

if __name__ == "__main__":
    with console():
        run_table(sys.argv[1:])
