"""The version of the documents."""

from projections.judge.rules import RULES_VERSION

DOCUMENTS_VERSION = 3
"""Raised whenever the same events could give other bytes."""

VERSIONS = {"documents": DOCUMENTS_VERSION, "rules": RULES_VERSION}
"""As each plan's gates.json records them, for all of that plan's documents. The first release recorded none."""
