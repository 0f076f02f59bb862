# Singing quality from about a hundred ratings: ridge regression on a frozen speech encoder and on measures of tuning,
# helped by pairs of a recording and its detuned copy. It tests by nested cross-validation, and saves a model of all songs.
recipe: !name:tgcritic.fewshot.FewShotRecipe

data_folder: null      # a ratings.csv with its audio, or the YJ-16K layout; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0          # draws the folds
number_of_epochs: 1    # the fit is exact; 0 tests a pretrained model
batch_size: null       # neither applies to an exact fit
lr: null
precision: auto        # the encoder always runs in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # a model folder to test

# Data
unlabelled_folder: null  # more singing to make pairs from, beside the rated songs; by none of the rated singers
folds: 5               # of the outer cross-validation, which runs unless the corpus has a test set
score_thresholds: null # [low, high] cuts scores into I, M and A; null cuts them into thirds

# The speech encoder
speech_encoder: openai/whisper-base  # a Whisper model on the Hugging Face Hub, or a folder that holds one

# What the inner cross-validation chooses from
depths: [2, 4, 6]              # encoder layers used; all of them, where it has fewer
tuning_weights: [0.1, 0.3, 1]  # of the tuning measures, against 1 for the encoder
pair_weights: [0.1, 0.3, 1]    # of the pairs, against 1 for the ratings; [0] makes none
penalties: [0.03, 0.1, 0.3, 1, 3]

# Scoring
window_frames: 156     # about 5 s
window_hop: 156

decoder: !new:tgcritic.models.WindowDecoder
  frames: !ref <window_frames>
  hop: !ref <window_hop>
