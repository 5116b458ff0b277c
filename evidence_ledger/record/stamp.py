"""Having an outside authority say by when the ledger's events existed."""

from functools import partial

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Output


class StampOutput(Output):
    """`evidence stamp --json`. `data` and `reply` are objects: the bytes that were stamped, and the authority's reply.

    `time` and `authority` are as the reply states them. Only `verify --tsa-root` checks its signature.
    """

    event: str
    time: str
    authority: str
    data: str
    reply: str


def stamp(ledger: Handle, address: str) -> StampOutput:
    from collectors.pins.origins import time_authority
    from ledger.actions import stamping
    from ledger.state import stamps

    event, body, token = stamping.stamp(ledger.writer, partial(time_authority.timestamp, address))
    with ledger.index() as index:
        history = index.history()
    if not history.plans:
        ledger.notify(
            f"{history.no_plan}: stamp again after `evidence plan`, to show that it came before its runs", "note"
        )
    for name, revisions in history.plans.items():
        if not stamps.random_probes(revisions[-1].body.plan):
            ledger.notify(
                f"no stamp can show that the plan {name} came before a run, as {stamps.NO_RANDOM_PROMPTS}", "note"
            )
    return StampOutput(event=event, time=body.at, authority=token.authority, data=str(body.data), reply=str(body.reply))
