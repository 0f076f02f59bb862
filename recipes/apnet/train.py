"""Adapts a trained P-Net to a new singer without that singer's labels (AP-Net).

    python recipes/apnet/train.py hparams/apnet.yaml --pretrained=RUN/model --target_singer=MM
    python recipes/apnet/train.py hparams/apnet.yaml --pretrained=RUN/model --target_folder=DIR

Run it again to resume. The steps are in `pmsing.adaptation.AdaptationRecipe`.
"""

import sys

from pmsing.training import run_recipe
from singlab.errors import console
from singlab.training.options import parse_options

if __name__ == "__main__":
    with console():
        print(run_recipe(parse_options(sys.argv[1:])))
