"""The parts of `evidence run`: which starts to make, and making them."""
