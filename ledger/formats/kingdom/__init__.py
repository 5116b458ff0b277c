"""KINGDOM model-release records: releases, execution profiles, attestations and receipts.

Receipts are checked and never issued, since one says that the upstream validator ran.
"""

from ledger.formats.kingdom.encoding import canonical, digest, parse, read
from ledger.formats.kingdom.problem import Problem
from ledger.formats.kingdom.records import check, check_shape, is_kingdom, kind_of
from ledger.formats.kingdom.sets import check_correction, check_receipt, check_set

__all__ = [
    "Problem",
    "canonical",
    "check",
    "check_correction",
    "check_receipt",
    "check_set",
    "check_shape",
    "digest",
    "is_kingdom",
    "kind_of",
    "parse",
    "read",
]
