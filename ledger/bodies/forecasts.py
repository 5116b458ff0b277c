"""Facts that were computed, which can rule a candidate out and never pass a gate."""
