# A timbre encoder of CROSS's design (Lee and Nam 2019), trained to tell your own singers apart.
recipe: !name:tgcritic.timbre.TimbreRecipe

data_folder: null      # <singer>/<song>.wav, or any rated corpus that names its singers; null is synthetic
output_folder: null    # null is results/<yaml>/<settings hash>/<seed>
cache_folder: cache
seed: 1
split_seed: 0
number_of_epochs: 10
batch_size: 32         # singers, with two windows each
lr: 0.001
precision: auto        # auto, fp32, bf16 or fp16; testing is always in fp32
device: auto           # auto, cpu, cuda or cuda:N

batches_per_epoch: 40
margin: 0.1            # of the hinge loss on cosine similarity
negatives: 4           # other singers, for each anchor

frontend: !new:tgcritic.models.CrossMel
network: !new:tgcritic.models.CrossEncoder
decoder: !new:tgcritic.models.TimbreStatistics

opt_class: !name:torch.optim.Adam
  lr: !ref <lr>
