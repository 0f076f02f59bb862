title: "AP-Net and AP-Net+ on each target singer"
seeds: [1, 2, 3]
overrides: {split_by: utterance, relative_level: false}   # as the authors
columns:
  - {name: Source before, value: before.source.f_score}
  - {name: Source after, value: test.source.f_score}
  - {name: Target before, value: before.target.f_score, interval: true}
  - {name: Target after, value: test.target.f_score, interval: true}
  - {name: Loss recovered, value: recovered, digits: 2}
rows:
  - {name: P-Net, base: pnet, hidden: true}
  - name: "AP-Net, MM"
    base: apnet
    from: P-Net
    overrides: {target_singer: MM}
    paper: {Source before: "0.680", Source after: "0.668", Target before: "0.289", Target after: "0.658"}
  - {name: "AP-Net, SF", base: apnet, from: P-Net, overrides: {target_singer: SF}}
  - {name: "AP-Net, VF", base: apnet, from: P-Net, overrides: {target_singer: VF}}
  - {name: P-Net+, base: pnet_plus, hidden: true}
  - {name: "AP-Net+, MM", base: apnet_plus, from: P-Net+, overrides: {target_singer: MM}}
  - {name: "AP-Net+, SF", base: apnet_plus, from: P-Net+, overrides: {target_singer: SF}}
  - {name: "AP-Net+, VF", base: apnet_plus, from: P-Net+, overrides: {target_singer: VF}}
note: >
  F-scores. Loss recovered is the target's gain over the source's lead before the adaptation. Both methods were
  developed on the synthetic VF, so MM and SF are the fair test.
