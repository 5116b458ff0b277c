"""GPU and host measurements."""
