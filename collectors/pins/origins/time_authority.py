"""Asking an RFC 3161 authority for a timestamp."""

from collectors.pins.errors import Unreachable
from collectors.pins.origins import fetching
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from ledger.errors import InputError, LimitError, prefixed
from ledger.tlog.timestamp import Token, request_for

TIMEOUTS = Timeouts(attempts=2, silence_s=15, whole_s=60)


def timestamp(address: str, data: bytes) -> Token:
    """Plain http will do, as the reply is signed. Only the digest of the data is sent, and only a host is told of."""
    if not address.lower().startswith(("http://", "https://")):
        raise InputError("--tsa takes the authority's address, which starts with http:// or https://")
    with prefixed("--tsa: "):
        url = fetching.address(address, allows_http=True)
    request = request_for(data)
    try:
        answer = fetching.post(url, TIMEOUTS, request.as_bytes(), "application/timestamp-query", limits.STAMP_BYTES)
    except LimitError as error:
        raise Unreachable(f"the reply of {url.host} is no timestamp: {error}") from None
    if answer.status != 200:
        advice = "give --tsa the address that it redirects to" if "location" in answer.headers else "check the address"
        login = ", and the login in it" if answer.status in (401, 403) else ""
        raise Unreachable(f"{url.host} answered HTTP {answer.status}: {advice}{login}")
    try:
        token = Token.over(data, answer.data)
    except ValueError as error:
        advice = f": check the address, and {fetching.PROXY_ADVICE}" if answer.data.lstrip().startswith(b"<") else ""
        raise Unreachable(f"the reply of {url.host} {error}{advice}") from None
    if token.response.tst_info.nonce != request.nonce:
        raise Unreachable(f"the reply of {url.host} lacks this request's nonce, so it may be an old one")
    return token
