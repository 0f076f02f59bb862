title: "P-Net paper, Table 3: source and target singer"
seeds: [1, 2, 3]
overrides: {target_singer: MM, split_by: utterance, relative_level: false}   # as the authors
compare_with: P-Net
columns:
  - {name: Source F, value: [test.source.f_score, test.f_score]}
  - {name: Source error rate, value: [test.source.error_rate, test.error_rate]}
  - {name: Target F, value: [test.target.f_score, "other_singers.{target_singer}.f_score"], interval: true}
  - {name: Target error rate, value: [test.target.error_rate, "other_singers.{target_singer}.error_rate"]}
  - {name: Target lenient F, value: [test.target.released.f_score, "other_singers.{target_singer}.released.f_score"]}
rows:
  - name: VD-RANN
    base: vd_rann
    paper: {Source F: "0.645", Source error rate: "0.37", Target F: "0.523", Target error rate: "0.49"}
  - name: Smoothing-CRNN
    base: smoothing_crnn
    paper: {Source F: "0.539", Source error rate: "0.68", Target F: "0.320", Target error rate: "0.74"}
  - name: P-Net
    base: pnet
    paper: {Source F: "0.680", Source error rate: "0.47", Target F: "0.289", Target error rate: "0.75"}
  - name: AP-Net as printed
    base: apnet
    from: P-Net
    overrides: {discriminator_input: bottleneck}
    paper: {Source F: "0.668", Source error rate: "0.45", Target F: "0.658", Target error rate: "0.46"}
  - {name: AP-Net, base: apnet, from: P-Net}
  - {name: P-Net+, base: pnet_plus}
  - {name: AP-Net+, base: apnet_plus, from: P-Net+}
note: >
  As printed, AP-Net's discriminator sees the bottleneck alone; in apnet.yaml it sees the three finest scales and the
  output. P-Net+ and AP-Net+ are not the paper's.
