# AP-Net+: AP-Net for a model of pnet_plus.yaml. Its three keys also work in apnet.yaml, where they are off.
base: apnet

number_of_epochs: 20
lr: 0.0007

target_normalisation: true  # the target's features get a mean of their own, whatever the shares of its modes
match_shares: true     # the discriminator sees the source's classes in the target's shares
model_label_weight: 2  # of the detection loss on labels that the P-Net makes for the target; 0 is none

cross_entropy: categorical
mode_cost: 0.15        # what a change of mode must gain, in log-probability times seconds
rest_cost: 0.02        # the same for a start or an end of singing

quick: null            # it is small already

decoder: !new:pmsing.models.ViterbiDecoder
  mode_cost: !ref <mode_cost>
  rest_cost: !ref <rest_cost>
