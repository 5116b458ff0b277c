"""The arguments that two logs list. One that only one side was given is a difference, whichever side that is."""

import re

from pydantic import JsonValue

from ledger.plan.values import is_same
from projections.check.sides import Row, Sides, Start, unseen
from projections.judge.identity.declared import NOT_THE_SETUP, arguments_in, declared_by, lists_everything

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_SET = re.compile(r"(?<=\{)[^{}:]*(?=\})")


def rows(sides: Sides) -> dict[str, Row]:
    """Against the one run that fits best: a mixture of two runs' arguments never qualified."""
    listing = [start for start in sides.qualified if start.unread is not None] or sides.qualified
    found = (_against(sides, start) for start in listing)
    return min(found, key=lambda each: sum(row.state == "different" for row in each.values()), default={})


def _against(sides: Sides, start: Start) -> dict[str, Row]:
    then, now = _given(sides, start), _given(sides, sides.present)
    unread = {*(start.unread or ()), *(sides.present.unread or ())}
    found = {}
    for name in sorted({*then, *now, *(name for name in unread if not NOT_THE_SETUP.fullmatch(name))}):
        values, head = (then.get(name), now.get(name)), name.partition(".")[0]
        if name in then and name in now:
            row = Row("same" if is_same(name, *values) else "different", *values)
        elif start.unread is None or sides.present.unread is None:
            row = unseen([then[name]] if name in then else [], [now[name]] if name in now else [])
        elif head in unread and _has(start, then, head) and _has(sides.present, now, head):
            row = _as_printed(sides, start, head)
        else:
            note = "it is not given now" if name in then or name in start.unread else "it was tested without it"
            row = Row("different", *values, note if values == (None, None) else None)
        found[f"requested.{name}"] = row
    return found


def _as_printed(sides: Sides, start: Start, name: str) -> Row:
    """The text is not shown: it may be long, and is left out of the facts if it has a credential."""
    then, now = (sides.printed(each.view.run).get(name) for each in (start, sides.present))
    if then is None or now is None:
        return Row("not_seen", note="a log gives no plain value for it", declared=True)
    if _steady(then) == _steady(now):
        return Row("same", note="both logs print it alike")
    return Row("different", note="the two logs print it differently")


def _steady(printed: str) -> str:
    """An object's address and a set's order change with each start."""
    return _SET.sub(lambda found: ", ".join(sorted(found[0].split(", "))), _ADDRESS.sub("", printed))


def _has(start: Start, given: dict[str, JsonValue], head: str) -> bool:
    return head in (start.unread or ()) or any(name.partition(".")[0] == head for name in given)


def _given(sides: Sides, start: Start) -> dict[str, JsonValue]:
    """Of a log that lists every argument, those that have a value. SGLang draws a seed where it is given none."""
    listed = arguments_in(start.view)
    lists_all = lists_everything(listed)
    is_drawn = not sides.is_vllm and "seed" not in declared_by(sides.entry.candidate).names
    return {
        name: each.value
        for name, each in listed.items()
        if not NOT_THE_SETUP.fullmatch(name.partition(".")[0])
        and not (name == "seed" and is_drawn)
        and not (each.value is None and lists_all)
        and start.stated(each.observed.fact.name)
    }
