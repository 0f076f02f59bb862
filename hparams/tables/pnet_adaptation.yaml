title: "AP-Net on each target singer"
seeds: [1, 2, 3]
overrides: {split_by: utterance}   # the authors' protocol
columns:
  - {name: Source before, value: before.source.f_score}
  - {name: Source after, value: test.source.f_score}
  - {name: Target before, value: before.target.f_score, interval: true}
  - {name: Target after, value: test.target.f_score, interval: true}
  - {name: Won back, value: recovered, digits: 2}
rows:
  - {name: P-Net, base: pnet, hidden: true}
  - name: MM
    base: apnet
    from: P-Net
    overrides: {target_singer: MM}
    paper: {Source before: "0.680", Source after: "0.668", Target before: "0.289", Target after: "0.658"}
  - {name: SF, base: apnet, from: P-Net, overrides: {target_singer: SF}}
  - {name: VF, base: apnet, from: P-Net, overrides: {target_singer: VF}}
note: >
  F-scores. Won back is the target's gain over the source's lead before the adaptation. AP-Net's settings were
  developed on the synthetic VF's validation set.
