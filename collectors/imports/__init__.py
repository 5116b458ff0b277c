"""Evidence that was gathered and laid out elsewhere."""
