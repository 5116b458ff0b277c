"""How a user names several candidates at once."""

from fnmatch import fnmatchcase


def is_among(label: str, plan: str, candidate: str) -> bool:
    """`label` is a plan's name, or a pattern such as `grid-*` or `tuning/grid-*`."""
    return label in (plan, f"{plan}/") or fnmatchcase(f"{plan}/{candidate}" if "/" in label else candidate, label)


def is_pattern(label: str) -> bool:
    return any(sign in label for sign in "*?[")
