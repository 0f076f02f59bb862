# Needs --sheets_folder=DIR, a copy of github.com/YuejieGao/TG-CRITIC.
title: "TG-Critic paper, section 3.2: the raters' agreement"
describe: tgcritic.data.judges.agreement
rows:
  - {name: sheets, base: tgcritic}
paper_rows:
  - ["The judges' mean and PESnQ-DS's own scores", "", "0.91", ""]
