"""Labels a large corpus from its metadata and a few experts' labels, as the TG-Critic paper labelled YJ-16K.

    python recipes/yj16k/annotate.py hparams/yj16k.yaml --data_folder=DIR

Without --data_folder it uses the built-in synthetic corpus; on a CPU, add --quick.
Run it again to resume. The steps are in `tgcritic.annotation.AnnotationRecipe`.
"""

import sys

from singlab.errors import console
from singlab.training.options import parse_options
from tgcritic.training import run_recipe

if __name__ == "__main__":
    with console():
        print(run_recipe(parse_options(sys.argv[1:])))
