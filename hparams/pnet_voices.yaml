# P-Net Lite on random synthetic voices, then fine-tuned on real clips. It needs more clips than pnet_bundled.yaml does.
base: pnet_lite
recipe: !name:pmsing.strangers.StrangersRecipe

data_folder: null      # VocalSet; null trains on the synthetic voices alone
number_of_epochs: 16
batch_size: 16
lr_decay: 0.83
dropout: 0.2

voices: 1600           # synthetic singers, with an utterance each

# Fine-tuning
tuning_lrs: [0.00003, 0.0001, 0.0004]  # chosen from by leaving one singer out
tuning_epochs: 6
replayed: 100          # synthetic utterances among the real ones

# Milder augmentation, as the voices vary already
copies: 2
semitones: [-3, 3]
eq_db: 2
direct_db: [15, 50]
snr_db: [35, 80]
