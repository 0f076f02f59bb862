# Copy this file to write an ablation of your own: a row is a training YAML and the keys that it changes.
title: "P-Net ablations: the ensemble, the smoothing loss and the layout"
seeds: [1, 2, 3]
overrides: {split_by: utterance, relative_level: false}   # as the authors
compare_with: P-Net
columns:
  - {name: F-score, value: test.f_score, interval: true}
  - {name: Lenient F, value: test.released.f_score}
  - {name: Error rate, value: test.error_rate}
  - {name: Parameters, value: parameters, digits: 0}
rows:
  - name: P-Net
    base: pnet
  - name: Finest scale only
    base: pnet
    overrides: {ensemble_weights: [1, 0]}
  - name: No smoothing loss
    base: pnet
    overrides: {smoothing_weight: 0}
  - name: Authors' layout
    base: pnet_released
  - name: Short events kept   # changes only the decoding, so P-Net's runs are scored again and not retrained
    base: pnet
    overrides: {min_event_frames: 1}
