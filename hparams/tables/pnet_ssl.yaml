# Run it with --data_folder on VocalSet, or on any corpus of six or more singers.
title: "Front ends for P-Net, on unseen singers: 6-fold by singer"
seeds: [0, 1, 2, 3, 4, 5]
fold_by_seed: true
overrides: {split_by: singer, folds: 6}
columns:
  - {name: F-score, value: test.f_score}
  - {name: Error rate, value: test.error_rate}
  - {name: Frame accuracy, value: test.frame_accuracy}
rows:
  - {name: Log-mel, base: pnet}
  - {name: wav2vec2-base, base: pnet_ssl}
  - {name: Whisper-base, base: pnet_ssl, overrides: {speech_encoder: openai/whisper-base}}
