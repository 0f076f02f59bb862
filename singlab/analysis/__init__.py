"""What both tasks measure in a voice: its pitch, notes and quality, where it sings, and whether it sings alone."""
