"""Audio, text tables and other files in and out, and the cache. Nothing here imports torch."""
