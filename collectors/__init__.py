"""The world in: files and runs become objects and events."""
