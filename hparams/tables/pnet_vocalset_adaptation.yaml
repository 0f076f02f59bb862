# Run it with --data_folder on VocalSet. Each P-Net learns from three singers and is adapted to the fourth.
title: "AP-Net between real singers"
seeds: [1]
overrides: {folds: 3}   # tests on a third of each singer's recordings, not a fifth
columns:
  - {name: Source before, value: before.source.f_score}
  - {name: Source after, value: test.source.f_score}
  - {name: Target before, value: before.target.f_score}
  - {name: Target after, value: test.target.f_score}
rows:
  - {name: without f2, base: pnet, overrides: {source_singer: [f3, m1, m2]}, hidden: true}
  - {name: without f3, base: pnet, overrides: {source_singer: [f2, m1, m2]}, hidden: true}
  - {name: without m1, base: pnet, overrides: {source_singer: [f2, f3, m2]}, hidden: true}
  - {name: without m2, base: pnet, overrides: {source_singer: [f2, f3, m1]}, hidden: true}
  - {name: f2, base: apnet, from: without f2, overrides: {target_singer: f2}}
  - {name: f3, base: apnet, from: without f3, overrides: {target_singer: f3}}
  - {name: m1, base: apnet, from: without m1, overrides: {target_singer: m1}}
  - {name: m2, base: apnet, from: without m2, overrides: {target_singer: m2}}
