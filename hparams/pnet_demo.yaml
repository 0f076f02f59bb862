# A small P-Net for `make demo`: about a minute on 2 cores, for any recording of 16 kHz or more.
base: pnet

number_of_epochs: 30
batch_size: 8
lr: 0.002

sample_rate: 16000
n_fft: 1024
n_mels: 64
f_max: 8000            # the model hears nothing above this

depth: 4
encoder_widths: [64, 64, 64, 64, 64]
decoder_width: 48
rnn_size: 32
ensemble_weights: [1, 1, 1, 1]

quick: null            # it is small already
