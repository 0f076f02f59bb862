# The NUS20 baseline: a CRNN on the CQT, with a pitch histogram (Huang, Gupta and Li 2020).
# Edit a key here or pass --key=value. Each setting gets its own run folder.
recipe: !name:tgcritic.training.CriticRecipe

data_folder: null      # a ratings.csv with its audio, or the YJ-16K layout; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 200
batch_size: 32
lr: 0.0001
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # a model folder to fine-tune or, with 0 epochs, to test

# Data (docs/quality.md has more keys)
folds: null            # k for k-fold cross-validation; null is one 60/20/20 split
fold: 0
score_thresholds: null # [low, high] cuts scores into I, M and A; null cuts the training scores into thirds

# Training, on TG-Critic's schedule
batches_per_epoch: 500 # null is three windows for each training song
select_by: accuracy    # the validation figure that picks the epoch: accuracy, or loss, which is steadier
training_frames: 256   # of 32 ms

# Network
widths: [32, 64, 128]  # of the three convolutions
size: 200              # of the GRU

# Scoring
window_frames: 256     # about 8 s
window_hop: 128

quick:                 # what --quick changes: a size for 2 cores
  number_of_epochs: 32 # as many as TG-Critic-2S's two steps
  batch_size: 16
  lr: 0.002
  batches_per_epoch: null
  select_by: loss
  widths: [8, 16, 16]
  size: 32

frontend: !new:tgcritic.models.HistogramFrontend

network: !new:tgcritic.models.NUS20
  widths: !ref <widths>
  size: !ref <size>

decoder: !new:tgcritic.models.WindowDecoder
  frames: !ref <window_frames>
  hop: !ref <window_hop>

loss: null             # null is cross-entropy; or such as !new:torch.nn.CrossEntropyLoss {label_smoothing: 0.1}
lr_annealing: null     # null is a constant rate; or a scheduler of SpeechBrain's or torch's (docs/speechbrain.md)

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>
