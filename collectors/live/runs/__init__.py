"""Live runs: one start of a server, watched and probed from launch to stop."""
