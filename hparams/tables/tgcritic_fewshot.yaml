# Run it with --data_folder on rated songs. Add --pesnq_folder=DIR --nus48e_folder=DIR --sheets_folder=DIR as for Table 3.
title: The few-shot critic
seeds: [1]
test_sets: {PESnQ-DS: pesnq_folder, NUS48E: nus48e_folder}
columns:
  - {name: Accuracy, value: test.accuracy, interval: true}
  - {name: Pearson, value: test.pearson, interval: true}
  - {name: PESnQ accuracy, value: test.accuracy, test_set: PESnQ-DS, interval: true}
  - {name: PESnQ r, value: test.pearson, test_set: PESnQ-DS, interval: true}
  - {name: NUS48E r, value: test.pearson, test_set: NUS48E, interval: true}
rows:
  - {name: Few-shot, base: tgcritic_fewshot, paper: {PESnQ accuracy: "0.950", PESnQ r: "0.933", NUS48E r: "0.631"}}
note: Paper is TG-Critic-2S, which learnt from 14,100 songs.
