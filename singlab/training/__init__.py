"""What every recipe stands on: settings, the run folder, checkpoints and the base Brain."""
