# The detector that comes with singlab (docs/model_card.md). P-Net Lite learns from random synthetic voices where the
# singing is, and a linear model on classic voice measures learns the modes from real clips.
base: pnet_lite
recipe: !name:pmsing.bundled.recipe.BundledRecipe

data_folder: null      # VocalSet; null learns the modes from the synthetic voices too
number_of_epochs: 16
batch_size: 16
lr_decay: 0.83
dropout: 0.2
smoothing_ms: 250      # to either side, over which the measures are averaged
neutral_margin: 0.25   # the least by which neutral's logit exceeds the mean of breathy's and pressed's

# The synthetic voices, with an utterance each
voices: 1600
copies: 2
semitones: [-3, 3]
eq_db: 2
direct_db: [8, 50]
snr_db: [10, 70]

# The real clips
label_map: {vibrato: neutral}
vibrato_weight: 0.3        # of such a clip, against 1 for the others
penalties: [1, 3, 10, 30]  # chosen from by leaving one singer out
room_snr_db: [10, 45]      # of the noise in which the modes must stay the same

clip_augmentation: !new:pmsing.augmentation.Augmentation
  copies: 24
  semitones: [-2, 2]
  eq_db: 2
  resonance_db: 2
  direct_db: [3, 30]
  snr_db: [45, 80]

frontend: !new:pmsing.models.VoiceMeasures
  n_mels: !ref <n_mels>
  harmonics: !ref <harmonics>
  hop_ms: !ref <hop_ms>
  smoothing_ms: !ref <smoothing_ms>

network: !new:pmsing.models.MeasuredNet
  input_size: !ref <frontend.size>
  frame_width: !ref <frame_width>
  width: !ref <width>
  dilations: !ref <dilations>
  dropout: !ref <dropout>
  neutral_margin: !ref <neutral_margin>
