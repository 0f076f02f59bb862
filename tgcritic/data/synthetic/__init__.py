"""The built-in corpus of synthetic singers of differing skill."""
