"""Parsers for what benchmark and evaluation harnesses write."""
