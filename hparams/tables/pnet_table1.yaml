title: "P-Net paper, Table 1: the corpus"
describe_corpus: true
rows:
  - {name: corpus, base: pnet}
paper_rows:
  - [DM, "0:38:27", "16", "470", 1 ~ 11 (4), 0.01 ~ 6.89 (0.86)]
  - [MM, "0:13:26", "7", "148", 1 ~ 14 (5), 0.02 ~ 4.67 (0.71)]
  - [SF, "0:11:32", "7", "112", 1 ~ 9 (5), 0.05 ~ 4.72 (1.02)]
  - [VF, "0:27:10", "12", "360", 1 ~ 12 (5), 0.02 ~ 4.06 (0.71)]
  - [Total, "1:30:35", "42", "990", 1 ~ 14 (5), 0.01 ~ 6.89 (0.83)]
note: Ranges are min ~ max (mean). The paper's utterances sum to 1,090, though its total says 990.
