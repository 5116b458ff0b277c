"""Is a server the one that qualified? comparison.py puts together what the others compare."""
