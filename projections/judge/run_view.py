"""A run's facts as one plan sees them, and the comparisons made with them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from pydantic import JsonValue

from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import FactsObserved
from ledger.events.facts import MASK
from ledger.events.unread_arguments import unread_arguments
from ledger.plan.benchmarks import BENCHMARKS, LEVELS
from ledger.plan.comparison import Comparison, is_number, same
from ledger.plan.expression import Expression, as_json
from ledger.plan.figures import AT_LEAST, AT_MOST, UNBOUNDED
from ledger.state.run import Observed, PlannedCandidate, Run
from projections.judge import first_rules
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import PRESENT, Correction, Rules
from projections.judge.undecided import ceiling_for, why_undecided

_MOST_CORNERS = 1000  # of the ranges of uncertain counts; with more, a comparison is undecided


@dataclass(frozen=True)
class Check:
    """One comparison in one run. `holds` is None where a fact is absent or decides nothing."""

    fact: str
    operator: str
    required: JsonValue
    holds: bool | None
    left: Observed | None
    other_fact: str | None = None
    right: Observed | None = None
    listing: Observed | None = None
    """Where the fact is an argument that was not given: the place where the log lists those that were."""
    stands_for: str | None = None
    """The fact that would show directly what the plan declares, where this is another."""
    because: Reason | None = None
    """What is wrong with the value, where `required` does not say it; or why it decides nothing."""
    terms: Mapping[str, Observed | None] = field(default_factory=dict)
    """With arithmetic or a baseline, `fact` and `other_fact` are the sides' texts, and these the run's facts."""
    sides: tuple[JsonValue, JsonValue] | None = None
    """What the arithmetic came to."""
    is_versus: bool = False
    between_starts: Sequence[Observed] = ()
    """Of a drift figure: the same figure for the baseline against another start of itself."""

    @classmethod
    def unjudged(cls, comparison: Comparison, seen: Mapping[str, Observed | None]) -> "Check":
        """With one run's facts in their places. `seen` leaves out those of a baseline."""
        left, right = comparison.left, comparison.right
        is_versus = set(seen) != set(comparison.facts)
        return cls(
            left.text,
            comparison.operator,
            right.constant,
            None,
            seen.get(left.text),
            right.text if right.facts else None,
            seen.get(right.text) if right.facts else None,
            terms=seen if comparison.is_arithmetic or is_versus else {},
            is_versus=is_versus,
        )

    @property
    def facts(self) -> list[str]:
        return [*self.terms] or [name for name in (self.fact, self.other_fact) if name]

    @property
    def subject(self) -> str:
        return self.stands_for or self.fact

    @property
    def observed(self) -> list[Observed]:
        sides = self.terms.values() or (self.left, self.right, self.listing)
        return [side for side in (*sides, *self.between_starts) if side]

    @property
    def absent(self) -> list[str]:
        sides = self.terms.items() or ((self.fact, self.left), (self.other_fact, self.right))
        return [name for name, side in sides if name and not side]


@dataclass(frozen=True)
class RunView:
    run: Run
    entry: PlannedCandidate
    unreadable: Set[ObjectRef]
    rules: Rules = PRESENT

    def fact(self, name: str) -> Observed | None:
        """An outcome of `incomplete` is no evidence, and nor is a value that was masked, so they are absent here."""
        if name == "engine.outcome":
            return None if self.is_cut_off else self._outcome
        for observed in self.stated(name):
            if MASK not in str(observed.value):
                return observed
        return None

    def number(self, name: str) -> int | float | None:
        return value if is_number(value := self.value(name)) else None

    def levels(self, role: str) -> list[str]:
        """What the names of each level's facts start with, as `c4.`, where a load tool's result has several."""
        source, names = self.entry.plan.sources.get(role), self.value(f"{role}.{LEVELS}")
        is_sweep = source and source.format in BENCHMARKS and LEVELS not in source.facts
        return [f"{name}." for name in names] if is_sweep and isinstance(names, list) else []

    def level_of(self, fact: str) -> str:
        """Empty for a fact of no one level."""
        role = self.entry.plan.role_of(fact)
        return next((level for level in self.levels(role) if fact.startswith(f"{role}.{level}")), "")

    def compare(self, comparison: Comparison) -> Check:
        """It is undecided where it holds only if the items that a count could not decide fall the right way."""
        terms = {name: self.fact(name) for name in comparison.facts}
        check, limit, holds, why = Check.unjudged(comparison, terms), comparison.limit, None, None
        if present := all(terms.values()):
            ranges = [self.possible(each, comparison.operator == "==") for each in terms.values() if each]
            results = (comparison.holds(dict(zip(terms, each, strict=True)).get) for each in product(*ranges))
            if (holds := next(results)) is None:
                why = Reason(Code.DIVISION_BY_ZERO, (comparison.text,))
            holds = holds and ((math.prod(map(len, ranges)) <= _MOST_CORNERS and all(results)) or None)
        elif limit and (ceiling := ceiling_for(self.entry.plan, limit)) and (most := self.fact(ceiling)):
            check, holds = (check, None) if limit.holds(most.value) else (replace(check, left=most), False)
        if present and check.terms and not why:
            check = replace(check, sides=(self._side(comparison.left), self._side(comparison.right)))
        why = why_undecided(self.entry.plan, self.value, comparison, holds) or why
        return replace(check, holds=None if why else holds, because=why)

    def _side(self, side: Expression) -> JsonValue:
        """Text may be private, and arithmetic has no use for it."""
        result = as_json(side.value(self.value))
        return result if is_number(result) else None

    def value(self, name: str) -> JsonValue:
        observed = self.fact(name)
        return observed.value if observed else None

    def possible(self, observed: Observed, is_exact: bool = False) -> list[JsonValue]:
        """Its value, and then the ends of its range. To ask for an exact count is to ask that so many were seen."""
        body = observed.evidence.body
        source = self.entry.plan.sources.get(body.role)
        ends = (observed.fact.name + end for end in ([AT_LEAST] if is_exact else [AT_LEAST, AT_MOST]))
        added = (end for end in ends if source and end.removeprefix(f"{body.role}.") not in source.facts)
        values = (body.by_name[end].value for end in added if end in body.by_name)
        return [observed.value, *(math.inf if value == UNBOUNDED else value for value in values)]

    def check(
        self, fact: str, declared: JsonValue, agree: Callable[[JsonValue, JsonValue], bool | None] = same
    ) -> Check:
        observed = self.fact(fact)
        return Check(fact, "==", declared, agree(observed.value, declared) if observed else None, observed)

    def stated(self, name: str) -> list[Observed]:
        """The log's word first, then that of the live server itself."""
        return [observed for role in self._roles(name) if (observed := self.run.observed(role, name))]

    def _roles(self, fact: str) -> tuple[str, ...]:
        return ("log", "server") if fact.startswith("engine.") else (self.entry.plan.role_of(fact),)

    @cached_property
    def _outcome(self) -> Observed | None:
        """A failure that either source saw stands. Otherwise the live server knows better than its log."""
        stated = self.stated("engine.outcome")
        return next((outcome for outcome in stated if outcome.value == "failed"), stated[-1] if stated else None)

    @property
    def is_cut_off(self) -> bool:
        return self._outcome is not None and self._outcome.value == "incomplete"

    def listing(self, names: Sequence[str]) -> Observed | None:
        """Where the log lists the engine's arguments, unless the parser lost the end of that, or one of these."""
        log = self.run.evidence.get("log")
        return None if not log or self._may_have_lost(log.body, names) else self._first_argument

    @cached_property
    def _first_argument(self) -> Observed | None:
        facts = self.run.evidence["log"].body.facts
        return next((self.fact(fact.name) for fact in facts if fact.name.startswith("requested.")), None)

    @property
    def is_unquantised(self) -> bool:
        """None was asked for, and the engine's config names none between the two settings that stand around it."""
        names = ("tensor_parallel", "quantization", "kv_cache_dtype")
        before, between, after = (self.run.observed("log", f"engine.{name}") for name in names)
        return bool(self.listing(["quantization"]) and before and after and not between)

    def _may_have_lost(self, log: FactsObserved, names: Sequence[str]) -> bool:
        if not self.rules.has(Correction.NOTES_DECIDE_NOTHING):
            return first_rules.may_have_lost(log, names)
        cleaned = self.run.replacements.get("log")  # nothing can check what is said of an erased original
        readings = [log, cleaned.body] if cleaned else [log]
        return all(unread is None or not unread.isdisjoint(names) for unread in map(unread_arguments, readings))

    def fingerprint(self, name: str) -> str | None:
        """Of the file that gave a fact, as it first came in: a cleaned copy is no new result."""
        observed = self.fact(name)
        return self.run.evidence[observed.evidence.body.role].body.fingerprint if observed else None

    def brought(self, facts: Iterable[str]) -> list[str]:
        """The roles that these facts rest on, of those that the run has. A harness stands behind its output."""
        roles = [role for fact in facts for role in self._roles(fact)]
        harnesses = map(self.entry.plan.harness_of, roles)
        return [role for role in dict.fromkeys((*roles, *harnesses)) if role and role in self.run.evidence]

    def outdated(self, facts: Iterable[str]) -> list[str]:
        """The roles that were derived in another way than the plan now asks."""
        return [role for role in self.brought(facts) if role in self._outdated] if self._outdated else []

    @cached_property
    def _outdated(self) -> list[str]:
        read = self.run.evidence.items()
        return [role for role, each in read if each.body.definition != self.entry.definition(role, self.run.mode)]

    def flaw(self, facts: Iterable[str]) -> Reason | None:
        """Why these facts can pass nothing, though they can still fail."""
        names = list(facts)
        for role in self.outdated(names):
            if role in self.run.entry.plan.probes or role not in self.entry.sources(self.run.mode):
                return Reason(Code.NEEDS_NEW_RUN, role=role)
            return Reason(Code.NEEDS_REPARSE, role=role)
        return next((flaw for name in names if (flaw := self._flaw_of(name))), None)

    def _flaw_of(self, name: str) -> Reason | None:
        role = self.entry.plan.role_of(name)
        harness = self.run.entry.plan.harness_of(role) if self.run.mode != "asserted" else None
        if harness and harness != self.entry.plan.harness_of(role):
            return Reason(Code.HARNESS_CHANGED, role=role)
        if harness and not ((ran := self.fact(f"{harness}.passed")) and ran.value):
            return Reason(Code.HARNESS_FAILED, role=role)
        for observed in self.stated(name) if self.run.erased or self.unreadable else ():
            role = observed.evidence.body.role
            if observed.file.object in self.run.erased:
                return Reason(Code.FILE_REDACTED, role=role)
            if observed.file.object in self.unreadable:
                return Reason(Code.FILE_UNREADABLE, role=role)
        return None
