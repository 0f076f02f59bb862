# What `pmsing adapt` does, as a recipe that scores it on a corpus's target singer, whose labels it never learns from.
# The corpus, the source singer and the split are those of the pretrained model.
recipe: !name:pmsing.self_adaptation.SelfAdaptationRecipe

data_folder: null      # null is the pretrained model's; set it if that has moved
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: null       # null is the pretrained model's
number_of_epochs: 1    # rounds of labelling and learning; 0 only shifts the features
batch_size: 16         # crops
lr: 0.001
precision: auto        # adapting is always in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # required: a model folder

# The target: one or the other
target_singer: null    # a singer of the corpus; null is MM
target_folder: null    # unlabelled audio of any length
only_mode: null        # a stress test: the target's labels pick out the singing of one mode, and nothing else is heard

shift: true            # moves the features so that the singer's modes centre on those that the model learnt
even_shares: false     # true takes it that all modes are sung equally often: plain mean subtraction
steps: 150             # per round
crop_seconds: 2.56
dropout: 0.2           # of the features
tolerance: 0.1         # seconds, on onset and on offset

method: !new:pmsing.self_training.SelfTraining
  shift: !ref <shift>
  rounds: !ref <number_of_epochs>
  steps: !ref <steps>
  batch_size: !ref <batch_size>
  crop_seconds: !ref <crop_seconds>
  lr: !ref <lr>
  dropout: !ref <dropout>
  even_shares: !ref <even_shares>
