"""Words that name nothing fixed, and what "pinned" means."""

import re

MOVING = frozenset({"current", "default", "head", "latest", "main", "master", "stable", "trunk", "unversioned"})
UNDISCLOSED = frozenset({"provider-managed", "unknown"})
UNRESOLVED = MOVING | UNDISCLOSED | {"auto", "automatic", "provider-default"}

_MOVING_PART = re.compile(rf"(?:^|[/@:#])(?:{'|'.join(sorted(MOVING))})(?:$|[/@:#?])")


def word(text: str) -> str:
    return text.strip().lower()


def is_unresolved(text: str) -> bool:
    return word(text) in UNRESOLVED


def is_pinned(text: str) -> bool:
    return not is_unresolved(text) and not _MOVING_PART.search(word(text))


def squash(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())
