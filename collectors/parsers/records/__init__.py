"""Parsers for what a live run writes about its server and its probes."""
