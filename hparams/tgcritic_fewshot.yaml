# Singing quality from about a hundred ratings: ridge regression on measures of the singing and on a frozen speech encoder.
# Detuned copies teach it what matters, and copies in other rooms what does not. It tests by nested cross-validation, and
# saves a model of all songs.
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

# What must not matter
augmented_copies: 8    # windows of each song, in another key, room, microphone and codec; 0 makes none
invariance_weight: 1.5 # of the copies, against 1 for the ratings
max_gain: 1.35         # by which predictions may be spread out again; more gives bolder labels, and the room more say

# What the inner cross-validation chooses from
depths: [4]               # the encoder's last layer that is used; its deepest, where it has fewer
tuning_weights: [2]       # of the measures' rating, against 1 for the encoder's
pair_weights: [0.1, 0.3]  # of the detuned pairs, against 1 for the ratings; [0] makes none
penalties: [1]

# Scoring
window_frames: 156     # about 5 s
window_hop: 156

decoder: !new:tgcritic.models.WindowDecoder
  frames: !ref <window_frames>
  hop: !ref <window_hop>
