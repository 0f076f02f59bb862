title: "TG-Critic paper, Table 1: the corpus"
describe_corpus: true
rows:
  - {name: corpus, base: tgcritic}
paper_rows:
  - [train, "14100", "4700", "4700", "4700", "7203", "6897", "", ""]
  - [valid, "900", "300", "300", "300", "480", "420", "", ""]
  - [test (YJ-900), "894", "296", "302", "296", "430", "464", "", ""]
