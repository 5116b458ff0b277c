"""Which came first, a run or its plan: by a stamp, and by the evidence's own clocks. No verdict depends on it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from ledger.plan.comparison import is_number, same
from ledger.plan.figures import MADE_AT
from ledger.state import stamps
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.state.run import Observed, PlannedCandidate, Run
from ledger.wording import spell_duration
from projections.judge.trace import Traced

_TIME = re.compile(r"([0-9]{4}-)?[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z?")
_FURTHEST_WEST, _FURTHEST_EAST = timedelta(hours=12), timedelta(hours=14)
_CLOCKS_DIFFER = timedelta(minutes=1)
_YEARS_BETWEEN_LEAP_DAYS = 8


def stamp_before(run: Run, history: History, standing: Mapping[str, stamps.Stamp]) -> Traced | None:
    """Only where the server answered some prompt that was drawn from it."""
    passed = (run.observed(probe, f"{probe}.passed") for probe in stamps.random_probes(run.entry.plan))
    if not (stamp := stamps.before(run, standing)) or not any(s and is_number(s.value) and s.value for s in passed):
        return None
    revisions = [run.entry.revision, *history.plans.get(run.entry.plan.name, [])[-1:]]
    described = {
        "event": stamp.id,
        "time": stamp.body.at,
        "revision": run.entry.revision.id,
        "amended_since": stamps.is_amended_since(run, history),
    }
    return Traced(described, [stamp.event, run.started.event, *(each.event for each in revisions)])


def older_than_plan(run: Run, history: History) -> Iterator[Traced]:
    """Each file that ended before the run's terms were frozen, in whichever zone and year its clock may have been."""
    plan = _fixed_by(run, history).event
    watched = {"log"} if run.mode == "launched" else set()  # it began with the run, whatever its clock says
    for role in sorted(run.evidence.keys() - watched):
        seen = run.observed(role, f"{role}.{MADE_AT}")
        ended, frozen = seen and _at_the_latest(seen), _instant(plan.time)
        if seen and ended and frozen and frozen - ended > _CLOCKS_DIFFER:
            described = {"role": role, "time": seen.value, "by_at_least_s": (frozen - ended) // timedelta(seconds=1)}
            yield Traced(described, [plan], [seen])


def _fixed_by(run: Run, history: History) -> Revision:
    """The revision since which nothing has changed but other candidates."""

    def terms(revision: Revision) -> JsonValue:
        entry = PlannedCandidate.of(revision, run.entry.candidate.id)
        return revision.body.terms() | {"candidates": entry and entry.candidate.stored()}

    first = run.entry.revision
    while (earlier := history.revisions.get(first.body.amends or "")) and same(terms(earlier), terms(first)):
        first = earlier
    return first


def age_in_words(role: str, time: str, by_at_least_s: int) -> str:
    dated = time.replace("T", " ").replace("Z", " UTC")
    return f"its {role} is dated {dated}, at least {spell_duration(by_at_least_s)} before"


def _at_the_latest(seen: Observed) -> datetime | None:
    """Without a year, it is the last that does not put the time after the file was recorded."""
    if not isinstance(written := seen.value, str) or not (parts := _TIME.fullmatch(written)):
        return None
    if parts[1]:
        moment = _instant(written)
    elif recorded := _instant(seen.event.time):
        years = range(recorded.year + 1, recorded.year - _YEARS_BETWEEN_LEAP_DAYS - 1, -1)
        readings = filter(None, (_instant(f"{year}-{written}") for year in years))
        # With a day to spare, or a clock that runs a little fast would make a new file a year old.
        moment = next((each for each in readings if each - recorded <= _FURTHEST_EAST + timedelta(days=1)), None)
    else:
        return None
    is_utc = written.endswith("Z") or (seen.evidence.body.scope.zone or "").strip().upper() in ("UTC", "Z")
    return moment if is_utc or not moment else moment + _FURTHEST_WEST


def _instant(text: str) -> datetime | None:
    """As if it were in UTC. None for what is no date, or lies at the calendar's end."""
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text).replace(tzinfo=UTC)).year < 9999:
            return moment
    return None
