# P-Net Lite, singlab's own detector: voice-source features, dilated convolutions, augmentation and Viterbi decoding.
# Edit a key here or pass --key=value. Each setting gets its own run folder.
recipe: !name:pmsing.training.DetectionRecipe

data_folder: null      # PMSing, your own songs or a clip set; null is the built-in synthetic corpus
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 40
batch_size: 8
lr: 0.003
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

# Augmentation: each epoch takes every utterance once, as it is or as one of its copies
copies: 12
semitones: [-3, 9]     # by which a copy's pitch and speed change
eq_db: 3               # the deviation of the microphone's broad response
resonance_db: 3        # and of its narrow peaks
direct_db: [12, 40]    # direct sound over added reverberation
snr_db: [35, 70]

# Features, at 16 kHz
n_mels: 32
harmonics: 8
hop_ms: 20

# Network
frame_width: 128
width: 64
dilations: [1, 2, 4, 8, 16, 1]
dropout: 0             # of the features

# Loss and schedule
smoothing_weight: 0.15 # λ
lr_decay: 0.92         # the rate is multiplied by this after each epoch
weight_decay: 0.05

# Decoding and scoring
mode_cost: 0.15        # what a change of mode must gain, in log-probability times seconds
rest_cost: 0.02        # the same for a start or an end of singing
tolerance: 0.1         # seconds, on onset and on offset

augmentation: !new:pmsing.augmentation.Augmentation
  copies: !ref <copies>
  semitones: !ref <semitones>
  eq_db: !ref <eq_db>
  resonance_db: !ref <resonance_db>
  direct_db: !ref <direct_db>
  snr_db: !ref <snr_db>

frontend: !new:pmsing.models.VoiceSource
  n_mels: !ref <n_mels>
  harmonics: !ref <harmonics>
  hop_ms: !ref <hop_ms>

network: !new:pmsing.models.LiteNet
  input_size: !ref <frontend.size>
  frame_width: !ref <frame_width>
  width: !ref <width>
  dilations: !ref <dilations>
  dropout: !ref <dropout>

decoder: !new:pmsing.models.ViterbiDecoder
  mode_cost: !ref <mode_cost>
  rest_cost: !ref <rest_cost>

loss: !new:pmsing.losses.DetectionLoss
  cross_entropy: categorical
  smoothing_weight: !ref <smoothing_weight>

opt_class: !name:torch.optim.AdamW
  lr: !ref <lr>
  weight_decay: !ref <weight_decay>

lr_annealing: !new:speechbrain.nnet.schedulers.StepScheduler
  initial_value: !ref <lr>
  decay_factor: !ref <lr_decay>
  decay_drop: 1
