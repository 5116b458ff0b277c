"""How pins and stamps reach the network: bounded in time, size and retries, with each credential kept to its host."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from collectors.live.servers.address import Address
from collectors.pins.errors import Absent, Unreachable
from collectors.pins.origins import rate_limits
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from ledger.errors import InputError, LimitError
from ledger.wording import spell_size

FILE_BYTES = 64 * limits.MIB
REDIRECTS = 5
RETRY_AFTER_S = 0.5
LONGEST_WAIT_S = 15
"""A server that asks for more before the next attempt gets none."""
CLIENT = "evidence-ledger"
PROXY_ADVICE = "check for a proxy's login page"
_WORTH_RETRYING = (408, 500, 502, 503, 504)
# The first that fits. A protocol error may quote a header, and so a token: only the network's errors are repeated.
_FAILURES = (
    (httpx.ProxyError, "the proxy does not let us through to {host}: check HTTPS_PROXY and its login"),
    (httpx.ReadTimeout, "{host} stopped answering ({kind}): try again"),
    ((httpx.RemoteProtocolError, httpx.ReadError), "the answer of {host} was cut off ({kind}): try again"),
    (httpx.NetworkError, "cannot reach {host} ({error}): check the network, and try again"),
    ((httpx.HTTPError, httpx.InvalidURL), "cannot reach {host} ({kind}): check the network, and try again"),
    (Exception, "cannot set up a connection to {host} ({kind}): check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"),
)


@dataclass(frozen=True)
class Response:
    url: httpx.URL
    """Where the redirects ended."""
    status: int
    headers: httpx.Headers
    data: bytes

    @property
    def host(self) -> str:
        return self.url.host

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
        advice = PROXY_ADVICE if self.status in (407, 511) else "try again later"
        raise Unreachable(f"{self.host} answered HTTP {self.status}: {advice}")

    def file(self, path: str) -> bytes:
        """A repository's file, for which a web page is no answer."""
        is_page = self.media_type == "text/html" and self.data.lstrip().startswith(b"<")
        if is_page and not path.lower().endswith((".html", ".htm")):
            raise Unreachable(f"{self.host} answered with a web page in place of {path}: {PROXY_ADVICE}")
        return self.data


def is_loopback(url: httpx.URL) -> bool:
    return Address(url.host, 0).is_loopback()


def address(text: str, allows_http: bool = False) -> httpx.URL:
    try:
        url = httpx.URL(text)
        is_whole = url.host.encode("idna") and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError("that is no web address: check its host and port")
    if url.scheme != "https" and not (url.scheme == "http" and (allows_http or is_loopback(url))):
        raise InputError(f"{url.host} is not asked over https, so its answer could be anyone's: use https")
    return url


def onward(start: httpx.URL, text: str) -> httpx.URL:
    """An address that a server sends us on to. One outside this machine may not send us into it."""
    try:
        url = address(str(start.join(text)), allows_http=start.scheme == "http" and not is_loopback(start))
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
    form: Mapping[str, str] | None = None,
) -> Response:
    """A `form` is posted. It holds a credential, so it follows no redirect to another host."""
    deadline = time.monotonic() + timeouts.whole_s
    if authorization and not (authorization.isascii() and authorization.isprintable()):
        raise Unreachable(f"the token for {url.host} has a character that no token has: copy it again")
    headers = {"Accept": accept, "Accept-Encoding": "identity", "User-Agent": CLIENT}
    for _ in range(REDIRECTS + 1):
        signed = headers | ({"Authorization": authorization} if authorization else {})
        answer = _retried(_Request(url, signed, form, most_bytes), timeouts, deadline)
        if answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
            return answer
        url = onward(url, answer.headers["location"]).copy_with(userinfo=b"")
        if not same_origin(url, answer.url):
            authorization = form = None
    raise Unreachable(f"{url.host} redirects more than {REDIRECTS} times")


def post(url: httpx.URL, timeouts: Timeouts, content: bytes, media_type: str, most_bytes: int) -> Response:
    """It follows no redirect. A login in the address is sent as basic authentication."""
    headers = {"Content-Type": media_type, "Accept-Encoding": "identity", "User-Agent": CLIENT}
    return _retried(_Request(url, headers, None, most_bytes, content), timeouts, time.monotonic() + timeouts.whole_s)


class _Request(NamedTuple):
    url: httpx.URL
    headers: Mapping[str, str]
    form: Mapping[str, str] | None
    most_bytes: int
    content: bytes | None = None


def _retried(request: _Request, timeouts: Timeouts, deadline: float) -> Response:
    host = request.url.host
    for attempt in range(1, timeouts.attempts + 1):
        asked_s = None
        try:
            answer = _once(request, timeouts, deadline)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ImportError, ValueError) as error:
            words = next(words for kind, words in _FAILURES if isinstance(error, kind))
            failure = words.format(host=host, kind=type(error).__name__, error=error)
        else:
            is_limit = rate_limits.is_limit(answer.status, answer.headers)
            if not is_limit and answer.status not in _WORTH_RETRYING:
                return answer
            asked_s = rate_limits.asked_wait_s(answer.headers)
            state = f"the rate limit of {host} is reached" if is_limit else f"{host} reports a fault of its own"
            failure = f"{state} (HTTP {answer.status}): try again {rate_limits.when(asked_s)}"
        wait_s = max(asked_s or 0, RETRY_AFTER_S * attempt)
        if attempt == timeouts.attempts or wait_s > min(LONGEST_WAIT_S, deadline - time.monotonic()):
            break
        time.sleep(wait_s)
    raise Unreachable(failure)


def _once(request: _Request, timeouts: Timeouts, deadline: float) -> Response:
    url, headers, form, most, content = request
    too_large = LimitError(f"it is larger than the limit of {spell_size(most)}")
    is_secure = url.scheme == "https"
    with httpx.stream(
        "POST" if form or content else "GET",
        url,
        data=form,
        content=content,
        headers=headers,
        timeout=timeouts.silence_s,
        trust_env=is_secure or not is_loopback(url),  # plain http to this machine must not go through a proxy
        verify=is_secure,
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
        return Response(url, response.status_code, response.headers, bytes(data))
