"""The yardstick: each job as a competent researcher first writes it. Nothing here uses singlab.

Stock torch layers, eager, shuffled padded batches, features precomputed and held in memory, librosa, sed_eval.
"""
