title: "TG-Critic paper, Table 2: ablations"
seeds: [1, 2, 3]
compare_with: TG-Critic-2S
figures: [tgcritic.figures.confusion_matrices]
columns:
  - {name: Precision A, value: test.per_class.A.precision}
  - {name: Precision M, value: test.per_class.M.precision}
  - {name: Precision I, value: test.per_class.I.precision}
  - {name: Recall A, value: test.per_class.A.recall}
  - {name: Recall M, value: test.per_class.M.recall}
  - {name: Recall I, value: test.per_class.I.recall}
  - {name: Accuracy, value: test.accuracy, interval: true}
rows:
  - name: TG-Critic-1S
    base: tgcritic
    overrides: {strategy: one_step, number_of_epochs: 200}
    quick: {number_of_epochs: 32}
    paper: {Precision A: "0.835", Precision M: "0.716", Precision I: "0.840",
            Recall A: "0.905", Recall M: "0.692", Recall I: "0.797", Accuracy: "0.798"}
  - name: TG-Critic-2S
    base: tgcritic
    paper: {Precision A: "0.872", Precision M: "0.736", Precision I: "0.867",
            Recall A: "0.899", Recall M: "0.755", Recall I: "0.818", Accuracy: "0.823"}
  - name: CQT-Only
    base: tgcritic
    overrides: {timbre: false, number_of_epochs: 200}
    quick: {number_of_epochs: 32}
    paper: {Precision A: "0.843", Precision M: "0.698", Precision I: "0.795",
            Recall A: "0.889", Recall M: "0.636", Recall I: "0.824", Accuracy: "0.782"}
  - name: TG-Simple
    base: tgcritic
    overrides: {branch: simple}
    paper: {Precision A: "0.821", Precision M: "0.684", Precision I: "0.887",
            Recall A: "0.929", Recall M: "0.725", Recall I: "0.716", Accuracy: "0.790"}
