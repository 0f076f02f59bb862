"""Adapts a trained P-Net to a new singer without that singer's labels (AP-Net).

    python recipes/apnet/train.py hparams/apnet.yaml --pretrained=RUN/model --target_singer=MM
    python recipes/apnet/train.py hparams/apnet.yaml --pretrained=RUN/model --target_folder=DIR

Run it again to resume. To change the method, copy this file and pass `experiment` a subclass of the Brain: its
`discriminator_loss` is Eq. 6, and its `compute_objectives` Eq. 7.
"""

from pmsing.adaptation import AdaptationRecipe
from pmsing.adaptation.brain import AdaptationBrain
from singlab.training.experiment import experiment, report

if __name__ == "__main__":
    # Loads the P-Net, takes over its corpus and split, finds the target's audio, and claims the run folder.
    with experiment(AdaptationRecipe, brain=AdaptationBrain) as (recipe, run):
        # Caches both singers' features. The P-Net's statistics stay as they are.
        recipe.prepare()

        # The source's batches have labels, and the target's have none.
        source_set, valid_set = recipe.loader("train"), recipe.loader("valid")
        target_set = recipe.target_loader()

        # On each batch the discriminator learns to tell the singers apart, and then the encoder to fool it. The
        # decoder is frozen. The epoch that is kept is the latest that holds the source's validation F-score.
        brain = recipe.make_brain(run, target_set)
        recipe.fit(brain, source_set, valid_set)

        # Saves the model folder, and tests on both singers before and after.
        results = recipe.finish(run, brain)
        report(recipe, run, results)
