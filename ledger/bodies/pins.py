"""Upstream sources, pinned."""
