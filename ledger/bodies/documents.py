"""Documents that were written elsewhere."""
