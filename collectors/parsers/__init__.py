"""Bytes to facts. `verify --deep` trusts this code, so it starts nothing and calls nobody."""
