"""Trains and tests TG-Critic, one of its ablations or a baseline.

    python recipes/tgcritic/train.py hparams/tgcritic.yaml --data_folder=DIR

Without --data_folder it uses the built-in synthetic corpus; on a CPU, add --quick. Run it again to resume.
To change the training, copy this file and pass `experiment` a subclass of the Brain. It serves both steps.
"""

from singlab.training.experiment import experiment, report
from tgcritic.brains import CriticBrain
from tgcritic.training import CriticRecipe

if __name__ == "__main__":
    # Reads the YAML and the command line, checks the ratings, splits them by singer, and claims the run folder.
    with experiment(CriticRecipe, brain=CriticBrain) as (recipe, run):
        # Gets the timbre encoder, and caches each song's CQT, singing frames and timbre vector.
        recipe.prepare()

        # Trains on random windows: the whole network in one step, or else the High-Resolution Branch alone.
        brain = recipe.make_brain(run)
        recipe.fit(brain, recipe.loader("train"), recipe.loader("valid"))

        if recipe.two_steps:
            # Freezes that branch, and trains the Timbre Branch and a new head. The loaders now give its embeddings.
            brain = recipe.second_step_brain(run)
            recipe.fit(brain, recipe.loader("train"), recipe.loader("valid"))

        # Saves the model folder, and scores each test song by the mean over its windows.
        results = recipe.finish(run, brain)
        report(recipe, run, results)
