# Run it with --data_folder on VocalSet, or on any corpus of four or more singers.
title: "P-Net on singers whom it never heard: 4-fold by singer"
seeds: [1]
overrides: {split_by: singer, folds: 4}
columns:
  - {name: F-score, value: test.f_score}
  - {name: Error rate, value: test.error_rate}
  - {name: Frame accuracy, value: test.frame_accuracy}
rows:
  - {name: Fold 0, base: pnet, overrides: {fold: 0}}
  - {name: Fold 1, base: pnet, overrides: {fold: 1}}
  - {name: Fold 2, base: pnet, overrides: {fold: 2}}
  - {name: Fold 3, base: pnet, overrides: {fold: 3}}
