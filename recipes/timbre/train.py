"""Trains a timbre encoder of CROSS's design on any singers, for TG-Critic's --timbre_encoder.

    python recipes/timbre/train.py hparams/timbre.yaml --data_folder=DIR

Run it again to resume. The steps are in `tgcritic.timbre.TimbreRecipe`.
"""

import sys

from singlab.errors import console
from singlab.training.options import parse_options
from tgcritic.timbre.recipe import run_recipe

if __name__ == "__main__":
    with console():
        print(run_recipe(parse_options(sys.argv[1:])))
