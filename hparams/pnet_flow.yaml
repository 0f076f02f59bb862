# P-Net Lite with the fourth mode, flow: for the Proutskova, Rouas and Yesiler sets, or your own labels.
# Without a data_folder, the synthetic singers sing all four.
base: pnet_lite

labels: [breathy, neutral, pressed, flow]
