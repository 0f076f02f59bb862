# The NUS21 baseline, reconstructed: a pitch CRNN and an overall one (Li, Gupta and Li 2021).
base: nus20

detuning_cents: 150    # by which notes move in the copies of good singing; 0 makes no copies
pitch_weight: 1        # of the pitch head's loss

network: !new:tgcritic.models.NUS21
  widths: !ref <widths>
  size: !ref <size>
  detuning_cents: !ref <detuning_cents>
  pitch_weight: !ref <pitch_weight>
