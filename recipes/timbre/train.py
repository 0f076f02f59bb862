"""Trains a timbre encoder of CROSS's design on any singers, for TG-Critic's --timbre_encoder.

    python recipes/timbre/train.py hparams/timbre.yaml --data_folder=DIR

Run it again to resume. To change the loss, copy this file and pass `experiment` a subclass of the Brain.
"""

from singlab.training.experiment import experiment, report
from tgcritic.timbre import TimbreRecipe
from tgcritic.timbre.brain import TimbreBrain

if __name__ == "__main__":
    # Reads the YAML and the command line, splits the singers, and claims the run folder. No ratings are needed.
    with experiment(TimbreRecipe, brain=TimbreBrain) as (recipe, run):
        # Caches each song's log-mels, and finds its 3 s windows that hold singing.
        recipe.prepare()

        # A batch is two windows of each of several singers, from different songs where there are two.
        pairs, valid_pairs = recipe.loader("train"), recipe.loader("valid")

        # Minimises the hinge loss: a window should be more like its own singer's other window than like the rest.
        brain = recipe.make_brain(run)
        recipe.fit(brain, pairs, valid_pairs)

        # Saves the encoder, and tests how often it picks an unseen singer from among several.
        report(recipe, run, recipe.finish(run, brain))
