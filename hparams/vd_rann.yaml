# The VD-RANN baseline (section 4.2), reconstructed: a vowel detector, then a residual attention network.
recipe: !name:pmsing.training.DetectionRecipe
brain: !name:pmsing.brains.VowelBrain

data_folder: null      # PMSing, your own songs or a clip set; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 50
batch_size: 16
lr: 0.002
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
relative_level: true   # so that a recording's gain does not count; false is the paper's, which its tables set

# Vowel detector
vowel_range_db: 12     # a vowel is within this of the peak nearby
vowel_dip_db: 1        # and ends at a dip this deep

# Network
widths: [32, 64, 128]  # a residual unit and an attention module each
patch_frames: 32

# NewBob, on the validation loss
annealing_factor: 0.8
patience: 2            # epochs without progress that pass before each cut

# Decoding and scoring
min_event_frames: 5    # shorter runs are dropped
tolerance: 0.1         # seconds, on onset and on offset

quick:                 # what --quick changes: a size for 2 cores
  number_of_epochs: 25
  batch_size: 8
  sample_rate: 16000
  n_fft: 1024
  n_mels: 64
  f_max: 8000
  widths: [16, 32, 64]

frontend: !new:pmsing.models.VowelMel
  sample_rate: !ref <sample_rate>
  n_fft: !ref <n_fft>
  n_mels: !ref <n_mels>
  f_max: !ref <f_max>
  relative_level: !ref <relative_level>

network: !new:pmsing.models.VDRANN
  input_size: !ref <frontend.size>
  widths: !ref <widths>
  patch_frames: !ref <patch_frames>
  vowel_range_db: !ref <vowel_range_db>
  vowel_dip_db: !ref <vowel_dip_db>
  relative_level: !ref <relative_level>

decoder: !new:pmsing.models.FrameDecoder
  min_frames: !ref <min_event_frames>

loss: !new:pmsing.losses.DetectionLoss
  cross_entropy: categorical
  smoothing_weight: 0

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>

lr_annealing: !new:speechbrain.nnet.schedulers.NewBobScheduler
  initial_value: !ref <lr>
  annealing_factor: !ref <annealing_factor>
  patient: !ref <patience>
