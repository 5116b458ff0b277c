"""Whether more of a figure is better, as far as its name says."""

import re
from typing import Literal

from ledger.plan.figures import names_failures
from ledger.plan.plan import Plan

Better = Literal["higher", "lower"]

_NAMED: dict[Better, re.Pattern[str]] = {
    "higher": re.compile(
        r"\b(throughput|goodput|tput|speed|[qrt]ps|per s(ec(ond)?)?|pass rate|acc(uracy)?|exact match|kv cache tokens"
        r"|capacity (concurrency|rate))\b"
    ),
    "lower": re.compile(
        r"\b([mnu]s|(?<!per )sec(ond)?s?|latency|ttft|tpot|itl|e2el?|duration|time|stderr|cost|incomplete)\b"
    ),
}


def by_name(plan: Plan, fact: str) -> set[Better]:
    """Both, where its words disagree."""
    name = fact.removeprefix(f"{plan.role_of(fact)}.")
    spaced = re.sub(r"[._-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    named = {better for better, pattern in _NAMED.items() if pattern.search(spaced)}
    return named | {"lower"} if names_failures(name) else named
