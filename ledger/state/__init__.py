"""What verified events add up to: writers, plans and runs. Nothing here does I/O."""
