# P-Net Lite on VocalSet's techniques. It needs --data_folder=VOCALSET.
# Any of its technique folders can be a label, such as lip_trill, trill, trillo, inhaled or spoken.
base: pnet_lite

labels: [belt, breathy, straight, vibrato, vocal_fry]
