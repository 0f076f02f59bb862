"""Phonation corpora: one module each, chosen by what `data_folder` holds."""
