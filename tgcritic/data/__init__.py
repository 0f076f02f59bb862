"""Corpora of rated singing: one module each, chosen by what `data_folder` holds."""
