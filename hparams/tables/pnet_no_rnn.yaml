title: "P-Net paper, section 4.3: Smoothing-CRNN without its RNN"
seeds: [1, 2, 3]
overrides: {split_by: utterance, relative_level: false}   # as the authors
compare_with: Smoothing-CRNN
columns:
  - {name: F-score, value: test.f_score, interval: true}
  - {name: Lenient F, value: test.released.f_score}
  - {name: Error rate, value: test.error_rate}
rows:
  - name: Smoothing-CRNN
    base: smoothing_crnn
    paper: {F-score: "0.539"}
  - name: No RNN
    base: smoothing_crnn
    overrides: {rnn: none, smoothing_frames: 25}
    paper: {F-score: 67% lower}
