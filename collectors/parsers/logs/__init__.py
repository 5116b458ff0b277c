"""Parsers for the logs of inference engines."""
