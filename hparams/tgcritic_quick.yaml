# A narrow TG-Critic-2S on a short schedule, which trains in minutes on 2 cores. It equals tgcritic.yaml with --quick.
base: tgcritic

number_of_epochs: 16   # for each step
batch_size: 16
lr: 0.001
second_step_lr: 0.0005
batches_per_epoch: null
select_by: loss
training_frames: 128
dropout: 0.3
widths: [8, 8, 16]
convs: 2
simple_widths: [8, 24, 16]

quick: null            # it is small already
