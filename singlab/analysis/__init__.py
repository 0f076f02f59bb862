"""What can be measured in a voice without a trained model: its pitch, and where it sings."""
