"""Committing events to a log, durably."""
