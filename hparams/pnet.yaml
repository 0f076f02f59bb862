# P-Net with the paper's settings (Wang, Wei and Wang, ICASSP 2023, sections 3.1 and 3.3).
# Edit a key here or pass --key=value. Each setting gets its own run folder.
recipe: !name:pmsing.training.DetectionRecipe

data_folder: null      # PMSing, your own songs or a clip set; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 50
batch_size: 16
lr: 0.0001
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # a model folder to fine-tune; its front end and network replace those below

# Data (docs/data.md has more keys)
labels: null           # the classes besides rest; null is [breathy, neutral, pressed], or the pretrained model's
source_singer: null    # a name, a list or all; null is DM if there is one, or else all
split_by: auto         # utterance, song or singer; auto is song, or utterance for PMSing's manifests
folds: null            # k for k-fold cross-validation; null is one 60/20/20 split
fold: 0
label_map: {}          # other spellings, such as {belt: pressed, flow: ignore}

# Features
sample_rate: 48000
n_fft: 2048
n_mels: 128
f_max: 16000           # so that 44.1 kHz and AAC files serve
win_ms: 25
hop_ms: 10
deltas: true           # adds first and second derivatives
relative_level: true   # so that a recording's gain does not count; false is the paper's, which its tables set

# Network
depth: 5               # B, the blocks in the encoder and in the decoder
encoder_widths: [256, 256, 256, 128, 128, 128]  # the blocks, then the bottleneck
decoder_width: 128
kernel_size: 5
skip_connections: true
upsampling: transposed   # transposed or linear
rnn: lstm                # lstm, gru or none
rnn_placement: per_block # per_block, or shared by all scales and feeding only the heads
rnn_size: 128
rnn_layers: 1
ensemble: probabilities  # what Eq. 1 mixes: probabilities or logits
ensemble_weights: [1, 1, 1, 1, 1]  # α from fine to coarse, scaled to sum to 1

# Loss
cross_entropy: binary  # binary (Eq. 3) or categorical
smoothing_weight: 0.15 # λ
tau: 16                # τ_max

# NewBob, on the validation loss
annealing_factor: 0.8
patience: 2            # epochs without progress that pass before each cut

# Decoding and scoring
min_event_frames: 5    # shorter runs are dropped
tolerance: 0.1         # seconds, on onset and on offset

quick:                 # what --quick changes: a size for 2 cores
  number_of_epochs: 25
  batch_size: 8
  lr: 0.002
  sample_rate: 16000
  n_fft: 1024
  n_mels: 64
  f_max: 8000
  encoder_widths: [64]
  decoder_width: 48
  rnn_size: 32

frontend: !new:pmsing.models.LogMel
  sample_rate: !ref <sample_rate>
  n_fft: !ref <n_fft>
  n_mels: !ref <n_mels>
  f_max: !ref <f_max>
  win_ms: !ref <win_ms>
  hop_ms: !ref <hop_ms>
  deltas: !ref <deltas>
  relative_level: !ref <relative_level>

network: !new:pmsing.models.PNet
  input_size: !ref <frontend.size>
  depth: !ref <depth>
  encoder_widths: !ref <encoder_widths>
  decoder_width: !ref <decoder_width>
  kernel_size: !ref <kernel_size>
  skip_connections: !ref <skip_connections>
  upsampling: !ref <upsampling>
  rnn: !ref <rnn>
  rnn_placement: !ref <rnn_placement>
  rnn_size: !ref <rnn_size>
  rnn_layers: !ref <rnn_layers>
  ensemble: !ref <ensemble>
  ensemble_weights: !ref <ensemble_weights>

decoder: !new:pmsing.models.FrameDecoder
  min_frames: !ref <min_event_frames>

loss: !new:pmsing.losses.DetectionLoss
  cross_entropy: !ref <cross_entropy>
  smoothing_weight: !ref <smoothing_weight>
  tau: !ref <tau>

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>

lr_annealing: !new:speechbrain.nnet.schedulers.NewBobScheduler
  initial_value: !ref <lr>
  annealing_factor: !ref <annealing_factor>
  patient: !ref <patience>
