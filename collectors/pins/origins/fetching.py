"""The one way that pins reach the network: bounded in time, size and retries, with each credential kept to its host."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from collectors.live.servers.address import Address
from collectors.pins.errors import Absent, Unreachable
from ledger import limits
from ledger.errors import InputError, LimitError
from ledger.wording import spell_size

FILE_BYTES = 64 * limits.MIB
REDIRECTS = 5
RETRY_AFTER_S = 0.5
_WORTH_RETRYING = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Timeouts:
    attempts: int
    silence_s: float
    whole_s: float
    """For one request, with its redirects and retries."""


USUAL = Timeouts(attempts=3, silence_s=20, whole_s=300)
BRIEF = Timeouts(attempts=1, silence_s=5, whole_s=30)


@dataclass(frozen=True)
class Response:
    host: str
    status: int
    headers: httpx.Headers
    data: bytes

    @property
    def media_type(self) -> str | None:
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()[:200] or None

    def required(self, what: str, login: str) -> "Response":
        """`login` says how to get access."""
        if self.status == 200:
            return self
        if self.status in (404, 410):
            raise Absent(f"{self.host} has no {what}: check the spelling, and if it is private, {login}")
        if self.status in (401, 403):
            raise Unreachable(f"{self.host} refuses access (HTTP {self.status}): check the spelling, or {login}")
        raise Unreachable(f"{self.host} answered HTTP {self.status}: try again later")


def is_loopback(url: httpx.URL) -> bool:
    return Address(url.host, 0).is_loopback()


def address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        is_whole = url.host.encode("idna") and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError("that is no web address: check its host and port")
    if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url)):
        raise InputError(f"{url.host} is not asked over https, so its answer could be anyone's: use https")
    return url


def onward(start: httpx.URL, text: str) -> httpx.URL:
    """An address that a server sends us on to. One outside this machine may not send us into it."""
    try:
        url = address(str(start.join(text)))
    except (InputError, httpx.InvalidURL, ValueError):
        raise Unreachable(f"{start.host} refers us to an address that is not https") from None
    if is_loopback(url) and not is_loopback(start):
        raise Unreachable(f"{start.host} refers us to this machine")
    return url


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def get(
    url: httpx.URL,
    timeouts: Timeouts,
    authorization: str | None = None,
    accept: str = "*/*",
    most_bytes: int = FILE_BYTES,
) -> Response:
    deadline = time.monotonic() + timeouts.whole_s
    if authorization and not (authorization.isascii() and authorization.isprintable()):
        raise InputError(f"the token for {url.host} has a character that no token has: copy it again")
    headers = {"Accept": accept, "Accept-Encoding": "identity", "User-Agent": "evidence-ledger"}
    for _ in range(REDIRECTS + 1):
        signed = headers | ({"Authorization": authorization} if authorization else {})
        answer = _retried(url, signed, timeouts, deadline, most_bytes)
        if answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
            return answer
        url, before = onward(url, answer.headers["location"]).copy_with(userinfo=b""), url
        authorization = authorization if same_origin(url, before) else None
    raise Unreachable(f"{url.host} redirects more than {REDIRECTS} times")


def _retried(url: httpx.URL, headers: Mapping[str, str], timeouts: Timeouts, deadline: float, most: int) -> Response:
    for attempt in range(timeouts.attempts):
        time.sleep(RETRY_AFTER_S * attempt)
        try:
            answer = _once(url, headers, timeouts, deadline, most)
            if answer.status not in _WORTH_RETRYING:
                return answer
            reason = f"HTTP {answer.status}"
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            # A protocol error may quote a header, and so a token.
            reason = str(error) if isinstance(error, httpx.NetworkError) else type(error).__name__
        if time.monotonic() > deadline:
            break
    raise Unreachable(f"cannot reach {url.host} ({reason}): check the network, and try again")


def _once(url: httpx.URL, headers: Mapping[str, str], timeouts: Timeouts, deadline: float, most: int) -> Response:
    too_large = LimitError(f"it is larger than the limit of {spell_size(most)}")
    is_secure = url.scheme == "https"  # plain http is for loopback, and must not go through a proxy
    with httpx.stream(
        "GET", url, headers=headers, timeout=timeouts.silence_s, trust_env=is_secure, verify=is_secure
    ) as response:
        data, stated = bytearray(), response.headers.get("content-length", "")
        if response.status_code == 200:
            if stated.isdecimal() and int(stated) > most:
                raise too_large
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > most:
                    raise too_large
                if time.monotonic() > deadline:
                    raise Unreachable(f"{url.host} took more than {timeouts.whole_s:g} s: try again")
        return Response(url.host, response.status_code, response.headers, bytes(data))
