"""Labels a large corpus from its metadata and a few experts' labels, as the TG-Critic paper labelled YJ-16K.

    python recipes/yj16k/annotate.py hparams/yj16k.yaml --data_folder=DIR

Without --data_folder it uses the built-in synthetic corpus; on a CPU, add --quick. Run it again to resume.
The Brain trains every round's critics.
"""

from singlab.training.experiment import experiment, report
from tgcritic.annotation import AnnotationRecipe
from tgcritic.brains import CriticBrain

if __name__ == "__main__":
    # Reads the metadata, holds out some of the experts' singers for the test, and claims the run folder.
    with experiment(AnnotationRecipe, brain=CriticBrain) as (recipe, run):
        # Caches every song's features.
        recipe.prepare()

        curves = {}
        for number in range(1, recipe.keys.rounds + 1):
            # Two forests learn from the experts' songs, label the rest, and select the surest of each class.
            labelled = recipe.annotate(run, number, curves)

            # A fresh TG-Critic trains on those, and is tested.
            recipe.train_critic(run, number, labelled)

            # The next round's forests also see each song's evaluation curve, from a critic that never heard its singer.
            if number < recipe.keys.rounds:
                curves = recipe.draw_curves(run, number, labelled)

        # The last round's labels and critic are the result.
        results = recipe.finish(run, recipe.last_brain(run))
        report(recipe, run, results)
