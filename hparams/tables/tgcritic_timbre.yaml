title: "TG-Critic paper, section 2.1: an MLP on the timbre vector alone"
seeds: [1, 2, 3]
figures: [tgcritic.figures.confusion_matrices]
columns:
  - {name: Accuracy, value: test.accuracy, interval: true}
rows:
  - {name: Timbre only, base: tgcritic, overrides: {branch: none}, paper: {Accuracy: "0.62"}}
