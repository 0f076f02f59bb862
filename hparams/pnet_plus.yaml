# P-Net+: the paper's network, narrow, on P-Net Lite's voice-source features, augmentation and decoder.
# apnet_plus.yaml adapts it to a new singer.
base: pnet_lite

lr_decay: 0.95

depth: 3
encoder_widths: [64]
decoder_width: 48
rnn_size: 32

network: !new:pmsing.models.PNet
  input_size: !ref <frontend.size>
  depth: !ref <depth>
  encoder_widths: !ref <encoder_widths>
  decoder_width: !ref <decoder_width>
  rnn_size: !ref <rnn_size>
