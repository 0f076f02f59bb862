# AP-Net (section 3.2): adapts a trained P-Net to a singer whose labels it never sees.
# The corpus, the source singer and the split are those of the P-Net.
recipe: !name:pmsing.adaptation.AdaptationRecipe

data_folder: null      # null is the P-Net's; set it if that has moved
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: null       # null is the P-Net's
number_of_epochs: 30
batch_size: 8
lr: 0.0002
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N
pretrained: null       # required: the P-Net's model folder

# The target: one or the other
target_singer: null    # a singer of the corpus; null is MM
target_folder: null    # unlabelled audio of any length

# Discriminator
# What it sees, any of: a scale of the encoder (0 is the finest), bottleneck (the paper's choice),
# encoder (all its scales) and output (the class probabilities).
discriminator_input: [0, 1, 2, output]
discriminator_width: 64
discriminator_lr: 0.003
discriminator_steps: 3   # for each step of the encoder
adversarial_weight: 1.0  # of Eq. 7's first term

# Schedule
lr_decay: 0.93         # the encoder's rate is multiplied by this after each epoch
max_source_drop: 0.03  # keeps the latest epoch within this of the P-Net's validation F-score on the source

# The source singer's loss
cross_entropy: binary  # binary (Eq. 3) or categorical
smoothing_weight: 0.15 # λ
tau: 16                # τ_max

# Decoding and scoring
min_event_frames: 5    # shorter runs are dropped
tolerance: 0.1         # seconds, on onset and on offset

quick:                 # what --quick changes, for a P-Net that was trained with it
  number_of_epochs: 20
  lr: 0.0004

decoder: !new:pmsing.models.FrameDecoder
  min_frames: !ref <min_event_frames>

loss: !new:pmsing.losses.DetectionLoss
  cross_entropy: !ref <cross_entropy>
  smoothing_weight: !ref <smoothing_weight>
  tau: !ref <tau>

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>
  betas: [0.5, 0.99]

lr_annealing: !new:speechbrain.nnet.schedulers.StepScheduler
  initial_value: !ref <lr>
  decay_factor: !ref <lr_decay>
  decay_drop: 1

discriminator_opt_class: !name:torch.optim.Adam
  lr: !ref <discriminator_lr>
  betas: [0.5, 0.99]
