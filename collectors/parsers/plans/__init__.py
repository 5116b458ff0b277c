"""The parser of a plan's TOML."""
