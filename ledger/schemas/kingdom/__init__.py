"""KINGDOM model-release records: releases, execution profiles, attestations and receipts.

Receipts are checked and never issued, since one says that the upstream validator ran.
"""

from ledger.schemas.kingdom.encoding import canonical, digest, parse, read
from ledger.schemas.kingdom.problem import Problem
from ledger.schemas.kingdom.records import check, check_shape, is_kingdom, kind_of
from ledger.schemas.kingdom.sets import check_correction, check_receipt, check_set, set_problems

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
    "set_problems",
]
