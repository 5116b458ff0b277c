"""Files that a user brings become objects and events."""
