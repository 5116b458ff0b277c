"""A plan file becomes a frozen plan."""
