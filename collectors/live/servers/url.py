"""The address of a server that already runs, as a plan gives it."""

from urllib.parse import urlsplit

from collectors.live.servers.address import Address
from ledger.errors import InputError

PORTS = {"http": 80, "https": 443}


def parse_url(text: str) -> tuple[str, Address]:
    """The URL without a trailing `/` or `/v1`, and where it connects. No message repeats it, as it may hold a key."""
    malformed = InputError("url: it must look like http://HOST:PORT or https://HOST/PATH")
    try:
        parts = urlsplit(text.strip())
        host, port = parts.hostname, parts.port
        (host or "").encode("idna")
    except ValueError:
        raise malformed from None
    if parts.scheme not in PORTS or not host or port == 0 or " " in text.strip() or not text.strip().isprintable():
        raise malformed
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("url: leave out the user, password, query and fragment; `api_key_env` names a key's variable")
    path = parts.path.rstrip("/").removesuffix("/v1")
    return f"{parts.scheme}://{parts.netloc}{path}", Address(host, port or PORTS[parts.scheme])
