"""Which candidates are started, how often and in what order. It is all decided before the first start."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ledger import limits
from ledger.errors import InputError, nearest
from ledger.plan.labels import is_among
from ledger.plan.plan import Plan
from projections.judge.verdicts import Verdict

MOST_STARTS = limits.STARTS_PER_COMMAND
"""Of one candidate, in one command."""


@dataclass(frozen=True)
class Request:
    labels: Sequence[str] = ()
    repeat: int | None = None
    resume: bool = False
    pruned_too: bool = False
    on: str | None = None
    """The scheduler whose jobs make the starts."""
    via: str | None = None
    """The remote through which their evidence returns."""

    def __post_init__(self) -> None:
        if self.repeat is not None and not (type(self.repeat) is int and 1 <= self.repeat <= MOST_STARTS):
            raise InputError(f"repeat: give a number of starts from 1 to {MOST_STARTS}")
        if self.via is not None and self.on is None:
            raise InputError("via: it is the way by which jobs return their evidence, so give --on too")


@dataclass(frozen=True)
class Standing:
    """What the ledger says of one candidate. Runs that were cut short are not counted."""

    recipe: str
    baseline: str | None = None
    """Its name, if it is in the same plan."""
    verdict: Verdict = "incomplete"
    is_pruned: bool = False
    can_start: bool = True
    """False while a run of it is in progress, and where no live run of it would count."""
    starts: int = 0
    """Those that were asked the probes as they now stand."""
    short: int = 0
    """The most runs that a binding gate lacks, of the gates that need no baseline."""
    compared_short: int = 0
    """The same, of those that need one."""
    baseline_short: int | None = None
    """The most runs that those gates lack of the baseline. None if there is no such gate."""
    lacks_recording: bool = False
    """Whether a start now would skip a drift probe that a binding gate reads."""


def named(plan: Plan, labels: Sequence[str]) -> list[str]:
    """The plan's name or a pattern leaves out the candidates that cannot be started, unless it has no others."""
    names: list[str] = []
    for label in labels or ["*"]:
        if labels and (name := label.removeprefix(f"{plan.name}/")) in plan.candidates:
            names.append(name)
        elif found := [name for name in plan.candidates if is_among(label, plan.name, name)]:
            names += [name for name in found if plan.candidates[name].is_live] or found
        else:
            raise InputError(f"unknown candidate '{name}'; {nearest(name, plan.candidates)}")
    return list(dict.fromkeys(names))


def concerned(standings: Mapping[str, Standing], names: Sequence[str], request: Request) -> list[str]:
    """Baselines first. To resume, those that an undecided candidate is compared with are brought in."""
    found = list(names)
    for name in found if request.resume else ():
        baseline = standings[name].baseline
        if baseline and baseline not in found and _is_compared(standings[name], request):
            found.append(baseline)
    baselines = {each.baseline for each in standings.values()}
    return sorted(found, key=lambda name: _depth(standings, name) if name in baselines else len(standings) + 1)


def in_order(standings: Mapping[str, Standing], names: Sequence[str], request: Request) -> list[str]:
    """A name for each start: a b c a b c."""
    names = [name for name in concerned(standings, names, request) if not is_passed_over(standings[name], request)]
    counts = _needed(standings, names, request) if request.resume else dict.fromkeys(names, request.repeat or 1)
    return [name for done in range(MOST_STARTS) for name in names if counts[name] > done]


def is_passed_over(standing: Standing, request: Request) -> bool:
    return standing.is_pruned and not request.pruned_too


def is_open(standing: Standing, request: Request) -> bool:
    return standing.verdict in ("incomplete", "pruned") and not is_passed_over(standing, request)


def _is_compared(standing: Standing, request: Request) -> bool:
    return standing.baseline_short is not None and is_open(standing, request)


def _needed(standings: Mapping[str, Standing], names: Sequence[str], request: Request) -> dict[str, int]:
    """Names with one recipe share their runs, but only a start under its own name is compared with its baseline."""
    counts = dict.fromkeys(names, 0)
    shared, compared = Counter[str](), Counter[tuple[str, str | None]]()
    for name in names:
        own = standings[name]
        if not own.can_start or own.verdict == "rejected":
            continue
        if own.lacks_recording and not (own.baseline and shared[standings[own.baseline].recipe]):
            continue
        others = (each for each in standings.values() if each.baseline == name and _is_compared(each, request))
        wanted = [(request.repeat or 0) - own.starts, *(each.baseline_short or 0 for each in others)]
        short, compared_short = (own.short, own.compared_short) if is_open(own, request) else (0, 0)
        pair = own.recipe, own.baseline
        counts[name] = max(0, max(short, *wanted) - shared[own.recipe], compared_short - compared[pair])
        shared[own.recipe] += counts[name]
        compared[pair] += counts[name]
    return counts


def _depth(standings: Mapping[str, Standing], name: str) -> int:
    chain = [name]
    while (baseline := standings[chain[-1]].baseline) and baseline not in chain:
        chain.append(baseline)
    return len(chain)
