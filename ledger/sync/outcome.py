"""What a push or a pull did."""

from dataclasses import dataclass, field


@dataclass
class SyncResult:
    events: dict[str, int] = field(default_factory=dict)
    """How many moved, by log."""
    objects: int = 0
    erased: int = 0
    """Objects and bodies that were removed from the receiving copy."""
    forks: dict[str, str] = field(default_factory=dict)
    held_back: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
