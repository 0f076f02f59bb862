# A model for strangers: P-Net Lite on random synthetic voices, then fine-tuned on real clips. See docs/model_card.md.
# Edit a key here or pass --key=value. Each setting gets its own run folder.
recipe: !name:pmsing.strangers.StrangersRecipe

data_folder: null      # VocalSet; null trains on the synthetic voices alone
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 16
batch_size: 16
lr: 0.003
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N

voices: 1600           # synthetic singers, with an utterance each

# Fine-tuning
tuning_lrs: [0.00003, 0.0001, 0.0004]  # chosen from by leaving one singer out
tuning_epochs: 6
replayed: 100          # synthetic utterances among the real ones

# Augmentation: each epoch takes every utterance once, as it is or as one of its copies
copies: 2
semitones: [-3, 3]     # by which a copy's pitch and speed change
eq_db: 2               # the deviation of the microphone's broad response
resonance_db: 3        # and of its narrow peaks
direct_db: [15, 50]    # direct sound over added reverberation
snr_db: [35, 80]

# Features, at 16 kHz
n_mels: 32
harmonics: 8
hop_ms: 20

# Network
frame_width: 128
width: 64
dilations: [1, 2, 4, 8, 16, 1]
dropout: 0.2           # of the features

# Loss and schedule
smoothing_weight: 0.15 # λ
lr_decay: 0.83         # the rate is multiplied by this after each epoch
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
