"""One request to the server under test, bounded in time and in size. Whatever goes wrong is an AttemptError."""

import json
import re
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.target import Target
from ledger import limits

if TYPE_CHECKING:
    import ssl

RESPONSE_BYTES = 128 * limits.MIB  # a streamed token takes some 250 bytes
CONTEXT_TOKENS = 2**24

_FOR_LENGTH = re.compile(
    r"context[ _](?:length|size|window)|max(?:imum)?[ _]model[ _]len|too many tokens|(?:prompt|input) is too long",
    re.IGNORECASE,
)
_Count = Annotated[int, Field(ge=0, lt=2**53)]


class Shape(BaseModel):
    """The part of a response that we read. Servers add keys freely."""

    model_config = ConfigDict(strict=True, defer_build=True)


class Usage(Shape):
    prompt_tokens: _Count
    completion_tokens: _Count


class Tokens(Shape):
    tokens: Annotated[list[_Count], Field(min_length=1)]


S = TypeVar("S", bound=Shape)


def context_tokens(planned: int | None, target: Target) -> int:
    limit = planned or target.context_tokens
    if not limit or not 0 < limit <= CONTEXT_TOKENS:
        raise AttemptError("no_room", "the server gives no usable context length; set context_tokens in the probe")
    return limit


def tokenize(target: Target, body: Record, deadline: float) -> list[int]:
    return ask(target, "/tokenize", body, deadline, Tokens).tokens


def ask(target: Target, path: str, body: Record, deadline: float, shape: type[S]) -> S:
    with post(target, path, body, deadline) as (_, pieces):
        return parse(b"".join(pieces), shape)


def parse(data: bytes, shape: type[S]) -> S:
    try:
        return shape.model_validate_json(data)
    except ValidationError:
        said = data[: limits.MIB].decode(errors="replace")
        raise AttemptError("bad_response", "the response is not in the API's form", said=said) from None


def is_for_length(failure: AttemptError) -> bool:
    """Whether the server refused a request because its prompt has too many tokens."""
    return failure.status in (400, 413, 422) and _FOR_LENGTH.search(failure.said) is not None


@contextmanager
def post(target: Target, path: str, body: Record, deadline: float) -> Iterator[tuple[float, Iterator[bytes]]]:
    """When the request was sent, and the body of a 200 as it arrives. Times are on the clock of `time.monotonic`."""
    import httpx

    content = json.dumps({"model": target.model, **body}).encode()
    headers = {b"Content-Type": b"application/json", b"Accept-Encoding": b"identity"}
    if target.api_key:
        headers[b"Authorization"] = f"Bearer {target.api_key}".encode(errors="replace")
    try:
        with ExitStack() as stack:
            client = stack.enter_context(httpx.Client(trust_env=False, follow_redirects=False, verify=_tls()))
            trace = {"trace": _hang_up_at(deadline, stack)}
            sent = time.monotonic()
            request = client.stream(
                "POST", target.url + path, content=content, headers=headers, timeout=_left(deadline), extensions=trace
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
def _tls() -> "ssl.SSLContext":
    import httpx

    return httpx.create_ssl_context(trust_env=False)
