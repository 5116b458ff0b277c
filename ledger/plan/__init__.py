"""What a frozen plan says: candidates, sources, probes and gates."""
