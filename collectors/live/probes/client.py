"""One request to the server under test, bounded in time and in size. Whatever goes wrong is an AttemptError."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.responses import S, Tokens, parse
from collectors.live.probes.target import Target
from ledger import limits

if TYPE_CHECKING:
    import ssl

RESPONSE_BYTES = 128 * limits.MIB  # a streamed token takes some 250 bytes
_TEMPLATE_KEYS = ("chat_template", "chat_template_kwargs", "add_generation_prompt", "add_special_tokens", "tools")


def template_keys(request: Record) -> Record:
    """The part of a request that changes how a chat is counted."""
    return {key: request[key] for key in _TEMPLATE_KEYS if key in request}


def headers(api_key: str | None) -> dict[str, str]:
    usual = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    return usual | ({"Authorization": f"Bearer {api_key}"} if api_key else {})


def context_tokens(planned: int | None, target: Target) -> int:
    limit = planned or target.context_tokens
    if not limit or not 0 < limit <= limits.CONTEXT_TOKENS:
        raise AttemptError("no_room", "the server gives no usable context length; set context_tokens in the probe")
    return limit


def tokenize(target: Target, body: Record, deadline: float) -> list[int]:
    return ask(target, "/tokenize", body, deadline, Tokens).tokens


def ask(target: Target, path: str, body: Record, deadline: float, shape: type[S]) -> S:
    with post(target, path, body, deadline) as (_, pieces):
        return parse(b"".join(pieces), shape)


@contextmanager
def post(target: Target, path: str, body: Record, deadline: float) -> Iterator[tuple[float, Iterator[bytes]]]:
    """When the request was sent, and the body of a 200 as it arrives. Times are on the clock of `time.monotonic`."""
    import httpx

    content = json.dumps({"model": target.model, **body}).encode()
    sent_headers = {name.encode(): value.encode(errors="replace") for name, value in headers(target.api_key).items()}
    try:
        with ExitStack() as stack:
            client = stack.enter_context(httpx.Client(trust_env=False, follow_redirects=False, verify=tls()))
            trace = {"trace": _hang_up_at(deadline, stack)}
            sent = time.monotonic()
            request = client.stream(
                "POST",
                target.url + path,
                content=content,
                headers=sent_headers,
                timeout=_left(deadline),
                extensions=trace,
            )
            response = stack.enter_context(request)
            pieces = _bounded(response.iter_raw())
            if (status := response.status_code) != 200:
                said = b"".join(pieces)[: limits.MIB].decode(errors="replace")
                raise AttemptError("refused", f"{path} answered HTTP {status}", status, said)
            yield sent, pieces
    except AttemptError:
        _left(deadline)
        raise
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        _left(deadline)
        if isinstance(error, httpx.ConnectError | httpx.InvalidURL):
            raise AttemptError("unreachable", "no connection could be made") from None
        raise AttemptError("broke_off", f"the exchange broke off ({type(error).__name__})") from None
    _left(deadline)


def _left(deadline: float) -> float:
    """Seconds until the deadline. Past it, whatever else went wrong is the result of hanging up."""
    if (left := deadline - time.monotonic()) <= 0:
        raise AttemptError("timeout", "no whole answer came within timeout_s")
    return left


def _hang_up_at(deadline: float, stack: ExitStack) -> Callable[[str, dict[str, Any]], None]:
    """httpx times each read and write, never their sum, so a timer shuts the connection under it."""

    def hang_up(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def trace(event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # TLS takes the original socket over, and the duplicate stays good.
            connection = stack.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(deadline - time.monotonic(), hang_up, [connection])
            timer.daemon = True
            stack.callback(timer.cancel)
            timer.start()

    return trace


def _bounded(pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > RESPONSE_BYTES:
            raise AttemptError("bad_response", f"the response is larger than {RESPONSE_BYTES // limits.MIB} MiB")
        yield piece


@cache
def tls() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context(trust_env=False)
