title: "TG-Critic paper, Figure 2: timbre vectors by quality"
describe: tgcritic.figures.timbre_map
rows:
  - {name: corpus, base: tgcritic}
note: Neighbours are the 5 nearest songs by other singers, among the vectors themselves and not on the map.
