"""One timed request among many."""

import asyncio
import errno
import time
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from collectors.live.probes import responses
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.load.bodies import Body
from collectors.live.probes.load.job import SAID, Job
from ledger import limits

_TICK_S = 0.005
_LAST_BYTES_S = 0.05
_BYTES_A_TOKEN = 4096  # a streamed token takes some 300
_OUR_OWN_WANT = (errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS, errno.ENOMEM)


class Lag:
    """How far the event loop is behind. Bytes that are read now may have lain unread for that long."""

    def __init__(self) -> None:
        self._due, self._late = time.monotonic(), 0.0
        self._tick()

    def at(self, now: float) -> float:
        return self._late + max(0, now - self._due)

    def _tick(self) -> None:
        now = time.monotonic()
        self._due, self._late = now + _TICK_S, max(0, now - self._due)
        asyncio.get_running_loop().call_later(_TICK_S, self._tick)


class Exchanges:
    def __init__(self, job: Job, session: aiohttp.ClientSession, write: Callable[[Record], None]) -> None:
        self._job, self._session, self._write, self._lag = job, session, write, Lag()
        self._path = "/v1/chat/completions" if job.probe.is_chat else "/v1/completions"
        self._causes: set[str] = set()

    async def make(self, body: Body, phase: str, due: float) -> bool:
        """Writes one line, however it ends. Returns whether an answer came."""
        stream = responses.Stream()
        line: Record = {
            "line": "request",
            "phase": phase,
            "due_us": self._us(due),
            "sent_us": self._us(time.monotonic()),
        }
        try:
            async with asyncio.timeout(due + self._job.probe.timeout_s - time.monotonic()):
                await self._receive(body.data, stream, line)
        except (AttemptError, aiohttp.ClientError, OSError, asyncio.CancelledError) as error:
            self._mark(line, "end")
            failure = _as_failure(error)
            line |= {"cause": failure.cause, "detail": failure.detail}
            if failure.cause not in self._causes:
                self._causes.add(failure.cause)
                line[SAID] = failure.complaint
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            self._write(line | {"finish_reason": stream.finish_reason} | dict(stream.usage or {}) | body.kept)
        return "cause" not in line

    async def _receive(self, body: bytes, stream: responses.Stream, line: Record) -> None:
        room, last = limits.MIB + _BYTES_A_TOKEN * self._job.probe.output_tokens, None
        async with self._session.post(self._job.url + self._path, data=body, allow_redirects=False) as response:
            if (status := response.status) != 200:
                said = (await response.content.read(limits.MIB)).decode(errors="replace")
                raise AttemptError("refused", f"{self._path} answered HTTP {status}", status, said)
            while not stream.is_done and (piece := await response.content.readany()):
                now = time.monotonic()
                if (room := room - len(piece)) < 0:
                    raise AttemptError("bad_response", "the response is far larger than its tokens could be")
                if last and stream.is_only_tokens(piece):
                    continue
                outputs = sum(bool(each.has_output or each.finish_reason) for each in stream.choices(piece))
                counted = stream.usage.completion_tokens if stream.usage else 0
                if not last and (outputs or counted):
                    self._mark(line, "first", now)
                    line["first_tokens"], last = max(outputs, counted), now
                elif outputs:
                    last = now
            stream.require_whole()
            line["last_us"] = self._us(last or 0)
            self._mark(line, "end", now)
            with suppress(TimeoutError, aiohttp.ClientError):  # the connection is kept only if the body was read out
                async with asyncio.timeout(_LAST_BYTES_S):
                    await response.content.readany()

    def _mark(self, line: Record, moment: str, now: float | None = None) -> None:
        now = now or time.monotonic()
        line |= {f"{moment}_us": self._us(now), f"{moment}_lag_us": round(self._lag.at(now) * 1e6)}

    def _us(self, moment: float) -> int:
        return round((moment - self._job.began) * 1e6)


def _as_failure(error: BaseException) -> AttemptError:
    match error:
        case AttemptError() if responses.is_for_length(error):
            why = "the server's context does not hold the prompt and the answer"
            return AttemptError("no_room", why, said=error.said)
        case AttemptError():
            return error
        case asyncio.CancelledError():
            return AttemptError("cancelled", "the probe was stopped")
        case TimeoutError():
            return AttemptError("timeout", "no whole answer came within timeout_s")
        case OSError() if error.errno in _OUR_OWN_WANT:
            return AttemptError("client", f"the client could open no socket ({errno.errorcode[error.errno or 0]})")
        case aiohttp.ClientConnectorError():
            return AttemptError("unreachable", "no connection could be made")
    return AttemptError("broke_off", f"the exchange broke off ({type(error).__name__})")
