# A stand-in for the Kuaishou baseline, Bi-DenseNet-27, of its depth and size (Zhang, Jiang, Deng and Li 2019).
base: nus20            # for the schedule, which is TG-Critic's

growth: 46             # channels that each of a layer's two convolutions adds
bottleneck: 140

quick:
  training_frames: 128
  growth: 4
  bottleneck: 8

frontend: !new:tgcritic.models.CriticFrontend
  timbre: false

network: !new:tgcritic.models.BiDenseNet
  growth: !ref <growth>
  bottleneck: !ref <bottleneck>
