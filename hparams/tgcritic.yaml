# TG-Critic-2S at the paper's size and schedule (Sun, Gao, Lin and Liu, ICASSP 2023). It needs a GPU.
# Edit a key here or pass --key=value. Each setting gets its own run folder.
recipe: !name:tgcritic.training.CriticRecipe

data_folder: null      # a ratings.csv with its audio, or the YJ-16K layout; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 100  # for each step; the paper gives a one-step model 200
batch_size: 32
lr: 0.0001
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # a model folder to fine-tune or, with 0 epochs, to test

# Data (docs/quality.md has more keys)
folds: null            # k for k-fold cross-validation; null is one 60/20/20 split
fold: 0
score_thresholds: null # [low, high] cuts scores into I, M and A; null cuts the training scores into thirds

# Training
strategy: two_step     # two_step (2S) or one_step (1S)
second_step_lr: 0.00005
batches_per_epoch: 500 # null is three windows for each training song
validation_windows: 8000 # the most in an epoch, spread over every song; null is all. The test takes all.
select_by: accuracy    # the validation figure that picks the epoch: accuracy, or loss, which is steadier
training_frames: 256   # of 32 ms
weight_decay: 0
augmented_copies: 0    # of each training song, in another key, room, microphone and codec; the paper has none

# Timbre
timbre: true           # false is CQT-Only
timbre_encoder: auto   # cross (downloaded), a Keras file, a timbre run, or train; auto is cross, or train if synthetic
min_singing: 0.7       # the share of a 3 s window that must be singing
timbre_width: 256
dropout: 0             # of the timbre vector

# CQT branch
bins: 96
bins_per_octave: 24
branch: high_resolution  # high_resolution, simple (TG-Simple) or none (the timbre-only MLP)
widths: [16, 32, 64]   # a stage each
convs: 3               # per scale and stage
simple_widths: [64, 208, 96]
size: 64               # of each branch's output

# Scoring
window_frames: 256     # about 8 s
window_hop: 128

quick:                 # what --quick changes: the same as tgcritic_quick.yaml
  number_of_epochs: 16
  batch_size: 16
  lr: 0.001
  second_step_lr: 0.0005
  batches_per_epoch: null
  select_by: loss
  training_frames: 128
  dropout: 0.3
  widths: [8, 8, 16]
  convs: 2
  simple_widths: [8, 24, 16]

frontend: !new:tgcritic.models.CriticFrontend
  bins: !ref <bins>
  bins_per_octave: !ref <bins_per_octave>
  timbre: !ref <timbre>
  min_singing: !ref <min_singing>

network: !new:tgcritic.models.TGCritic
  bins: !ref <bins>
  branch: !ref <branch>
  widths: !ref <widths>
  convs: !ref <convs>
  simple_widths: !ref <simple_widths>
  timbre: !ref <timbre>
  timbre_width: !ref <timbre_width>
  size: !ref <size>
  dropout: !ref <dropout>

decoder: !new:tgcritic.models.WindowDecoder
  frames: !ref <window_frames>
  hop: !ref <window_hop>

loss: null             # null is cross-entropy; or such as !new:torch.nn.CrossEntropyLoss {label_smoothing: 0.1}
lr_annealing: null     # null is a constant rate; or a scheduler of SpeechBrain's or torch's (docs/speechbrain.md)

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>
  weight_decay: !ref <weight_decay>
