"""What each kind of event says. The kinds and their keys are part of the format: see docs/format.md."""

from ledger.events.bodies import decisions, documents, files, forecasts, pins, plans, reviews, runs, stamps, trust
from ledger.events.bodies.base import Body

KINDS: dict[str, type[Body]] = {
    body.kind: body
    for module in (trust, plans, runs, files, pins, documents, reviews, forecasts, decisions, stamps)
    for body in vars(module).values()
    if isinstance(body, type) and issubclass(body, Body) and hasattr(body, "kind")
}
