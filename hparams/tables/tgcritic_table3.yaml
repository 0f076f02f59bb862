# Add --pesnq_folder=DIR --nus48e_folder=DIR --sheets_folder=DIR for the public test sets.
title: "TG-Critic paper, Table 3: against the baselines"
seeds: [1, 2, 3]
test_sets: {PESnQ-DS: pesnq_folder, NUS48E: nus48e_folder}
figures: [tgcritic.figures.confusion_matrices]
columns:
  - {name: Parameters, value: parameters, digits: 0}
  - {name: Accuracy, value: test.accuracy, interval: true}
  - {name: PESnQ accuracy, value: test.accuracy, test_set: PESnQ-DS}
  - {name: PESnQ r, value: test.pearson, test_set: PESnQ-DS, interval: true}
  - {name: NUS48E accuracy, value: test.accuracy, test_set: NUS48E}
  - {name: NUS48E r, value: test.pearson, test_set: NUS48E, interval: true}
rows:
  - name: Kuaishou
    base: kuaishou
    paper: {Parameters: "1.97M", Accuracy: "0.683", PESnQ accuracy: "0.850", PESnQ r: "0.858",
            NUS48E accuracy: "0.688", NUS48E r: "0.497"}
  - name: NUS20
    base: nus20
    paper: {Parameters: "0.72M", Accuracy: "0.763", PESnQ accuracy: "0.850", PESnQ r: "0.930",
            NUS48E accuracy: "0.688", NUS48E r: "0.552"}
  - name: NUS21
    base: nus21
    paper: {Parameters: "1.45M", Accuracy: "0.784", PESnQ accuracy: "0.850", PESnQ r: "0.925",
            NUS48E accuracy: "0.729", NUS48E r: "0.548"}
  - name: TG-Critic-1S
    base: tgcritic
    overrides: {strategy: one_step, number_of_epochs: 200}
    quick: {number_of_epochs: 32}
    paper: {Parameters: "0.82M", Accuracy: "0.798", PESnQ accuracy: "0.800", PESnQ r: "0.927",
            NUS48E accuracy: "0.729", NUS48E r: "0.671"}
  - name: TG-Critic-2S
    base: tgcritic
    paper: {Parameters: "0.82M", Accuracy: "0.823", PESnQ accuracy: "0.950", PESnQ r: "0.933",
            NUS48E accuracy: "0.771", NUS48E r: "0.631"}
