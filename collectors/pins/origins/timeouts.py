"""How long a source is waited for. They lie apart from fetching.py so that pinning a folder loads no HTTP client."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timeouts:
    attempts: int
    silence_s: float
    whole_s: float
    """For one request, with its redirects and retries."""


USUAL = Timeouts(attempts=3, silence_s=20, whole_s=300)
BRIEF = Timeouts(attempts=1, silence_s=5, whole_s=30)
