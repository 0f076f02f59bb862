# Synthetic only: five singers drawn at random, who sing one mode far more than the others.
title: "Adapting to singers with uneven modes: the target's F-score"
seeds: [1, 2, 3]
overrides: {split_by: utterance, synthetic_target: random}
columns:
  - {name: 70/20/10, value: test.target.f_score, overrides: {target_seed: 1, target_shares: [70, 20, 10]}}
  - {name: 10/70/20, value: test.target.f_score, overrides: {target_seed: 2, target_shares: [10, 70, 20]}}
  - {name: 20/10/70, value: test.target.f_score, overrides: {target_seed: 3, target_shares: [20, 10, 70]}}
  - {name: 70/10/20, value: test.target.f_score, overrides: {target_seed: 4, target_shares: [70, 10, 20]}}
  - {name: 10/20/70, value: test.target.f_score, overrides: {target_seed: 5, target_shares: [10, 20, 70]}}
rows:
  - {name: trained, base: pnet_plus, hidden: true}
  - {name: P-Net+, base: adapt, from: trained, overrides: {shift: false, number_of_epochs: 0}}
  - {name: pmsing adapt, base: adapt, from: trained}
  - {name: AP-Net+, base: apnet_plus, from: trained}
note: Each column is another singer, and names the shares of breathy, neutral and pressed in their singing.
