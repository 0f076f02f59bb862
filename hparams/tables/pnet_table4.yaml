title: "P-Net paper, Table 4: each class's F-score on the target singer"
seeds: [1, 2, 3]
overrides: {target_singer: MM, split_by: utterance, relative_level: false}   # as the authors
compare_with: P-Net
columns:
  - name: Breathy
    value: [test.target.per_class.breathy.f_score, "other_singers.{target_singer}.per_class.breathy.f_score"]
    interval: true
  - name: Neutral
    value: [test.target.per_class.neutral.f_score, "other_singers.{target_singer}.per_class.neutral.f_score"]
    interval: true
  - name: Pressed
    value: [test.target.per_class.pressed.f_score, "other_singers.{target_singer}.per_class.pressed.f_score"]
    interval: true
rows:
  - name: P-Net
    base: pnet
    paper: {Breathy: "0.065", Neutral: "0.425", Pressed: "0.182"}
  - name: AP-Net as printed
    base: apnet
    from: P-Net
    overrides: {discriminator_input: bottleneck}
    paper: {Breathy: "0.625", Neutral: "0.574", Pressed: "0.601"}
  - {name: AP-Net, base: apnet, from: P-Net}
  - {name: P-Net+, base: pnet_plus}
  - {name: AP-Net+, base: apnet_plus, from: P-Net+}
note: >
  As printed, AP-Net's discriminator sees the bottleneck alone; in apnet.yaml it sees the three finest scales and the
  output. P-Net+ and AP-Net+ are not the paper's. The paper's classes average 0.224 and 0.600, where its Table 3
  prints 0.289 and 0.658.
