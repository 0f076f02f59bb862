"""Trains and tests P-Net, or any other phonation model that learns from labels.

    python recipes/pnet/train.py hparams/pnet.yaml --data_folder=DIR --source_singer=DM

Without --data_folder it uses the built-in synthetic corpus. Run it again to resume.

To change the training, copy this file, subclass the Brain in it, and pass your class to `experiment`:

    class MyBrain(DetectionBrain):
        def compute_objectives(self, probabilities, batch, stage):
            loss = super().compute_objectives(probabilities, batch, stage)
            return loss + self.hparams.my_weight * my_term(probabilities)    # my_weight is a key of your YAML
"""

from pmsing.brains import DetectionBrain
from pmsing.training import DetectionRecipe
from singlab.training.experiment import experiment, report

if __name__ == "__main__":
    # Reads the YAML and the command line, checks and splits the corpus, and claims the run folder.
    with experiment(DetectionRecipe, brain=DetectionBrain) as (recipe, run):
        # Caches the features and any augmented copies, and takes the training set's statistics.
        recipe.prepare()

        # Batches of utterances of like length, by the source singers.
        train_set, valid_set = recipe.loader("train"), recipe.loader("valid")

        # Minimises Eq. 5 for the epochs that remain, and keeps the one with the best validation F-score.
        brain = recipe.make_brain(run)
        recipe.fit(brain, train_set, valid_set)

        # Saves the model folder, and tests on the source singers and on every unseen singer.
        results = recipe.finish(run, brain)
        report(recipe, run, results)
