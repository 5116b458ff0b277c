"""Parsers for GPU and host samples."""
