"""A user's words that go into an event, where everyone can read them."""

from collectors.privacy.credentials import mask_text
from ledger.actions.retraction import required_reason


def public_reason(text: str) -> str:
    return required_reason(mask_text(text))


def public_remark(text: str | None) -> str | None:
    return mask_text(text or "").strip() or None
