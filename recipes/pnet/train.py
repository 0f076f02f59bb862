"""Trains and tests P-Net, or any other phonation model that learns from labels.

    python recipes/pnet/train.py hparams/pnet.yaml --data_folder=DIR --source_singer=DM

Without --data_folder it uses the built-in synthetic corpus. Run it again to resume.
The steps are in `pmsing.training.DetectionRecipe`.
"""

import sys

from pmsing.training import run_recipe
from singlab.errors import console
from singlab.training.options import parse_options

if __name__ == "__main__":
    with console():
        print(run_recipe(parse_options(sys.argv[1:])))
