"""The report's Record: each notice with the signed events that it rests on."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ledger.wording import first_few, short
from projections.documents.models.gates import Gates
from projections.judge import trace
from projections.report import notices
from projections.report.chains import Chains

_SUBJECTS_NAMED = 4


class Linked(NamedTuple):
    subject: str
    notice: notices.Notice
    chain: str
    events: frozenset[str]


class Record(NamedTuple):
    of_plans: Mapping[str, Sequence[Linked]]
    of_candidates: Mapping[str, Sequence[Linked]]
    merged: Sequence[Linked]
    """With those of the ledger. What is said alike of several candidates, such as their baseline, stands once."""


def record(document: Gates, traced: trace.Traced, labels: Sequence[str], chains: Chains) -> Record:
    of_recipes: dict[str, tuple[str, frozenset[str]]] = {}

    def claim(title: str, pointer: str, reason: str = "") -> tuple[str, frozenset[str]]:
        events = trace.events_under(trace.branch(traced, pointer))
        return chains.claim(title, events, reason=reason), frozenset(event.id for event in events)

    def chain_of(subject: str, notice: notices.Notice) -> tuple[str, frozenset[str]]:
        """What sums up a recipe's other plans opens one chain for them all, which has each plan's events."""
        candidate, _, key = notice.pointer.rpartition("/")
        if notice.kind != notices.SAME_RECIPE or key != "other_plans":
            return claim(f"{subject}: {notice.kind}", notice.pointer, notice.text)
        if (recipe := document.candidates[subject].id) not in of_recipes:
            of_recipes[recipe] = claim(f"Recipe {short(recipe)} in each plan that has it", candidate)
        return of_recipes[recipe]

    def linked(subject: str, listed: Iterable[notices.Notice]) -> list[Linked]:
        return [Linked(subject, notice, *chain_of(subject, notice)) for notice in listed]

    of_plans = {name: linked(name, notices.of_plan(document, name)) for name in document.plans}
    of_candidates = {label: linked(label, notices.of_candidate(document, label)) for label in labels}
    alike: dict[tuple[str, str, frozenset[str]], list[Linked]] = {}
    for each in chain(*of_plans.values(), *of_candidates.values(), linked("the ledger", notices.of_ledger(document))):
        alike.setdefault((each.notice.kind, each.notice.text, each.events), []).append(each)
    return Record(of_plans, of_candidates, [*map(_merged, alike.values())])


def _merged(alike: Sequence[Linked]) -> Linked:
    return alike[0]._replace(subject=first_few([*dict.fromkeys(each.subject for each in alike)], _SUBJECTS_NAMED))
