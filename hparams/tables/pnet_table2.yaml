title: "P-Net paper, Table 2: the source singer"
seeds: [1, 2, 3]
overrides: {split_by: utterance, relative_level: false}   # as the authors
compare_with: P-Net
columns:
  - {name: F-score, value: test.f_score, interval: true}
  - {name: Lenient F, value: test.released.f_score}
  - {name: Error rate, value: test.error_rate}
  - {name: Epoch (s), value: seconds_per_epoch, digits: 1}
  - {name: Preparation (s), value: preparation_seconds, digits: 1}
rows:
  - name: VD-RANN
    base: vd_rann
    paper: {F-score: "0.645", Error rate: "0.37", Epoch (s): "434"}
  - name: Smoothing-CRNN
    base: smoothing_crnn
    paper: {F-score: "0.539", Error rate: "0.68", Epoch (s): "14"}
  - name: P-Net
    base: pnet
    paper: {F-score: "0.680", Error rate: "0.47", Epoch (s): "9"}
note: >
  The paper's times are on an RTX 2080 Ti, and VD-RANN's includes its signal processing. Here that is part of the
  preparation, which only the first run with a given front end pays in full.
