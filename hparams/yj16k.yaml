# Iterative automatic annotation (section 2.3 of the TG-Critic paper), with TG-Critic-2S as the critic. It needs a GPU.
base: tgcritic
recipe: !name:tgcritic.annotation.AnnotationRecipe

data_folder: null      # the YJ-16K layout; null is the built-in synthetic corpus

protocol: leak_free    # or paper, where all of the experts' songs both train the forests and test the critic
held_out_share: 0.5    # of the experts' singers, who are kept from the forests and tested on
rounds: 4
selected_share: 0.47   # of the songs, the surest of each class; the paper keeps 15,000 of 31,729
valid_share: 0.06      # of the singers
curve_folds: 2         # critics per round, each of which draws the curves of singers whom it never heard
trees: 300             # in each forest

quick:                 # beside tgcritic.yaml's
  selected_share: 0.7
  valid_share: 0.2
  number_of_epochs: 12
