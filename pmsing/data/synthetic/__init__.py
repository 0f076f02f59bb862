"""Synthetic singing: the built-in corpus of four singers, and singers drawn at random."""
