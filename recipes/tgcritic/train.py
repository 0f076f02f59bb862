"""Trains and tests TG-Critic or one of its ablations.

    python recipes/tgcritic/train.py hparams/tgcritic.yaml --data_folder=DIR

Without --data_folder it uses the built-in synthetic corpus; on a CPU, use hparams/tgcritic_quick.yaml.
Run it again to resume. The steps are in `tgcritic.training.CriticRecipe`.
"""

import sys

from singlab.errors import console
from singlab.training.options import parse_options
from tgcritic.training import run_recipe

if __name__ == "__main__":
    with console():
        print(run_recipe(parse_options(sys.argv[1:])))
