# P-Net in the layout of its authors' released code (4,785,428 parameters), on the paper's schedule.
base: pnet

f_max: 24000           # needs 48 kHz recordings
upsampling: linear
rnn_placement: shared
rnn_layers: 2
ensemble: logits
ensemble_weights: [1, 1, 1, 1, 0]
cross_entropy: categorical
