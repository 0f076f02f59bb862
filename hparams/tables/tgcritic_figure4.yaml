title: "TG-Critic paper, Figure 4: accuracy after each round of annotation"
seeds: [1]
figures: [tgcritic.figures.accuracy_by_round]
columns:
  - {name: Round 1, value: rounds.1.accuracy}
  - {name: Last round, value: test.accuracy, interval: true}
  - {name: Test songs, value: test.recordings, digits: 0}
  - {name: Labels in round 1, value: rounds.1.label_accuracy}
  - {name: Labels in the last, value: label_accuracy}
rows:
  - {name: Leak-free, base: yj16k}
  - {name: The paper's protocol, base: yj16k, overrides: {protocol: paper}, paper: {Last round: "0.823"}}
note: >
  Labels: the share of the training labels that agree with the corpus's ratings.csv, if it has one. In the synthetic
  corpus that is the hidden truth.
