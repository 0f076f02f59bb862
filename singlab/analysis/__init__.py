"""What both tasks measure in a voice: its pitch, where it sings, and a speech encoder's states."""
