"""Whatever an address gives today."""

import base64

from collectors.pins.errors import Unreachable
from collectors.pins.found import Found
from collectors.pins.origins import fetching
from collectors.pins.origins.timeouts import Timeouts
from collectors.privacy.credentials import MASK
from ledger.events.locator import Locator


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def read(locator: Locator, typed: str, timeouts: Timeouts) -> Found:
    """`typed` still has the credentials that the locator has lost."""
    if MASK in typed:
        raise Unreachable("its credential was not kept: give the whole address again")
    url = fetching.address(typed)
    authorization = basic(url.username, url.password) if url.userinfo else None
    answer = fetching.get(url.copy_with(userinfo=b""), timeouts, authorization)
    return Found.of(
        answer.required("such page", "give an address that carries its credential").data,
        source="web",
        name=locator.name,
        lines=locator.lines,
        locator=f"{locator.name.replace(' ', '%20')}{locator.lines or ''}",
        mutability="mutable",
        assertor=url.host,
        media_type=answer.media_type or "application/octet-stream",
    )
