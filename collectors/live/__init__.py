"""Starting or attaching to a server, sampling it and probing it."""
