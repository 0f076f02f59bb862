# Synthetic only: each target is the source singer, changed in one way or in all four.
title: "What each adaptation can mend: the target's F-score"
seeds: [1]
overrides: {split_by: utterance}
columns:
  - {name: Microphone, value: test.target.f_score, overrides: {synthetic_target: microphone}}
  - {name: Room, value: test.target.f_score, overrides: {synthetic_target: room}}
  - {name: Voice source, value: test.target.f_score, overrides: {synthetic_target: voice_source}}
  - {name: Pitch, value: test.target.f_score, overrides: {synthetic_target: pitch}}
  - {name: All, value: test.target.f_score, overrides: {synthetic_target: all}}
rows:
  - {name: trained P-Net, base: pnet, hidden: true}
  - {name: P-Net, base: adapt, from: trained P-Net, overrides: {shift: false, number_of_epochs: 0}}
  - {name: "P-Net, mean subtraction", base: adapt, from: trained P-Net, overrides: {even_shares: true, number_of_epochs: 0}}
  - {name: "P-Net, pmsing adapt", base: adapt, from: trained P-Net}
  - {name: AP-Net, base: apnet, from: trained P-Net}
  - {name: trained P-Net+, base: pnet_plus, hidden: true}
  - {name: P-Net+, base: adapt, from: trained P-Net+, overrides: {shift: false, number_of_epochs: 0}}
  - {name: "P-Net+, mean subtraction", base: adapt, from: trained P-Net+, overrides: {even_shares: true, number_of_epochs: 0}}
  - {name: "P-Net+, pmsing adapt", base: adapt, from: trained P-Net+}
  - {name: AP-Net+, base: apnet_plus, from: trained P-Net+}
note: >
  The microphone is thin and bright, the room has a reverberation time of 0.5 s and more noise, the voice source is
  laxer, and the pitch is 8 semitones higher.
