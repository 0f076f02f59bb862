# Run it with --data_folder on VocalSet. In each column the models learn from five singers and are adapted to the sixth.
title: "Adaptation between real singers: the target's F-score"
seeds: [1]
overrides: {folds: 3}   # tests on a third of each singer's recordings, not a fifth
columns:
  - {name: f2, value: test.target.f_score, overrides: {target_singer: f2, source_singer: [f3, f5, m1, m2, m4]}}
  - {name: f3, value: test.target.f_score, overrides: {target_singer: f3, source_singer: [f2, f5, m1, m2, m4]}}
  - {name: f5, value: test.target.f_score, overrides: {target_singer: f5, source_singer: [f2, f3, m1, m2, m4]}}
  - {name: m1, value: test.target.f_score, overrides: {target_singer: m1, source_singer: [f2, f3, f5, m2, m4]}}
  - {name: m2, value: test.target.f_score, overrides: {target_singer: m2, source_singer: [f2, f3, f5, m1, m4]}}
  - {name: m4, value: test.target.f_score, overrides: {target_singer: m4, source_singer: [f2, f3, f5, m1, m2]}}
rows:
  - {name: trained P-Net, base: pnet, hidden: true}
  - {name: P-Net, base: adapt, from: trained P-Net, overrides: {shift: false, number_of_epochs: 0}}
  - {name: AP-Net, base: apnet, from: trained P-Net}
  - {name: trained P-Net+, base: pnet_plus, hidden: true}
  - {name: P-Net+, base: adapt, from: trained P-Net+, overrides: {shift: false, number_of_epochs: 0}}
  - {name: "P-Net+, pmsing adapt", base: adapt, from: trained P-Net+}
  - {name: AP-Net+, base: apnet_plus, from: trained P-Net+}
