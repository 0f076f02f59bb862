title: "P-Net Lite and pmsing adapt, beside the paper's models"
seeds: [1, 2, 3]
overrides: {target_singer: MM, split_by: utterance, relative_level: false}   # as the authors
columns:
  - {name: Source F, value: [test.source.f_score, test.f_score], interval: true}
  - {name: Target F, value: [test.target.f_score, "other_singers.{target_singer}.f_score"], interval: true}
  - {name: Gain, value: gain, optional: true}
  - {name: Epoch (s), value: seconds_per_epoch, digits: 1}
rows:
  - {name: P-Net, base: pnet}
  - {name: AP-Net, base: apnet, from: P-Net}
  - {name: P-Net Lite, base: pnet_lite}
  - {name: "Lite, adapted", base: adapt, from: P-Net Lite}
  - {name: "Lite, adapted to breathy only", base: adapt, from: P-Net Lite, overrides: {only_mode: breathy}}
  - {name: "Lite, adapted to neutral only", base: adapt, from: P-Net Lite, overrides: {only_mode: neutral}}
  - {name: "Lite, adapted to pressed only", base: adapt, from: P-Net Lite, overrides: {only_mode: pressed}}
note: Gain is the target's F-score after an adaptation, less that before. P-Net Lite is the same at any size.
