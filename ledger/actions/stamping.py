"""Recording a timestamp of the logs' heads."""

from collections.abc import Callable

from ledger.events.bodies.stamps import LogsStamped
from ledger.events.bodies.trust import LogsSeen
from ledger.state import stamps
from ledger.tlog.timestamp import Token
from ledger.verify.verification import verified_scan
from ledger.write.vouching import heads_to_sign
from ledger.write.writer import Writer


def stamp(writer: Writer, ask: Callable[[bytes], Token]) -> tuple[str, LogsStamped, Token]:
    """No lock is held while the authority is asked, and nothing is written until it has answered."""
    with writer.commit() as rehearsal:
        state = verified_scan(writer.folder).state
        written = state.heads  # the rehearsal's own events will never be in its log
        heads = {origin: written[origin] for origin in heads_to_sign(rehearsal, state) if origin in written}
        seen = [event.body for event in rehearsal.events() if isinstance(event.body, LogsSeen)]
        rehearsal.abandon()
    data = stamps.stamped_bytes(state.trust, stamps.merged(heads, seen))
    token = ask(data)
    with writer.commit() as commit:
        body = LogsStamped(
            logs=heads,
            seen=[commit.add(each) for each in seen],
            data=commit.store([data]),
            reply=commit.store([token.reply]),
            at=token.at,
        )
        return commit.add(body), body, token
