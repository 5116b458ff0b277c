"""The present server against the plan itself: its recipe, by the rules of `identity`, and its binding gates."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from pydantic import JsonValue

from ledger.plan.comparison import Comparison, is_number, same
from ledger.state.run import Observed
from projections.check import cache
from projections.check.engine import is_commit
from projections.check.sides import Row, Sides
from projections.judge.identity import models
from projections.judge.identity.declared import NOT_THE_SETUP
from projections.judge.identity.gate import identify
from projections.judge.run_view import Check, RunView
from projections.judge.verdicts import Assessment

_OF_THE_SETUP = re.compile(
    rf"requested\.(?!(?:{NOT_THE_SETUP.pattern})$).+|engine\.(?!outcome|failure).+|gpu\.(?:model|count|driver)"
    rf"|server\.(?:image_digest|{'|'.join(cache.SETTINGS)})"
)
_GROWS_WITH_THE_CACHE = re.compile(r"(?:engine\.(?:max_concurrency|kv_cache_gib|gpu_blocks)|.+\.kv_cache_tokens)")


def against_the_recipe(sides: Sides, found: Mapping[str, Row]) -> Iterator[tuple[str, Row]]:
    """What the recipe declares and the qualified runs have not already answered for."""
    candidate, revision = sides.entry.candidate, found.get("engine.revision")
    has_the_commit = revision is not None and revision.state == "same" and is_commit(revision.present)
    for check in identify(sides.present.view).checks:
        is_revision = check.fact.endswith(".revision")
        if check.other_fact or models.is_a_name(check.fact) or (is_revision and has_the_commit):
            continue
        if not (is_revision or _OF_THE_SETUP.fullmatch(check.subject)) or _is_as_it_was(sides, check):
            continue
        name = "engine.revision" if is_revision else check.left.fact.name if check.left else check.subject
        now, row = check.left.value if check.left else None, found.get(name)
        if check.holds is False and not (row and row.state == "different"):
            wanted = None if check.because else check.required
            yield name, Row("different", wanted, now, "the recipe rules it out")
        elif check.holds is None and (not row or row.state == "not_seen"):
            yield name, (row or Row("not_seen", check.required, now))._replace(declared=True)
        elif check.holds and check.left and (not row or row.state == "not_seen"):
            yield name, Row("same", check.required, now, "as the recipe has it")
    unshown: dict[str, JsonValue] = {"image": candidate.image, "env": [*sorted(candidate.env)]}
    for name, value in unshown.items():
        if value:
            yield name, Row("not_seen", value, None, "neither a URL nor a log shows it")


def _is_as_it_was(sides: Sides, check: Check) -> bool:
    """A launch is not held to its command, so an engine may have adjusted an option when it qualified too."""
    if check.fact.startswith("requested.") and check.fact != "requested.revision" and sides.both_list_arguments:
        return True
    left = check.left
    return left is not None and any(same(left.value, value) for value in sides.values(left.fact.name)[0])


@dataclass(frozen=True, kw_only=True)
class _Replaced(RunView):
    """A qualified run, as it would have been with the present server's setup."""

    present: RunView

    def stated(self, name: str) -> list[Observed]:
        if _OF_THE_SETUP.fullmatch(name) and (shown := self.present.stated(name)):
            return shown
        stated = super().stated(name)
        tokens = [each.value for each in super().stated(cache.TOKENS)[:1] + self.present.stated(cache.TOKENS)[:1]]
        match tokens:
            case [int(then), int(now)] if then and then != now and _GROWS_WITH_THE_CACHE.fullmatch(name):
                return [_scaled(each, now / then) for each in stated]
        return stated


def _scaled(observed: Observed, factor: float) -> Observed:
    value = observed.value * factor if is_number(observed.value) else observed.value
    return observed._replace(fact=observed.fact.model_copy(update={"value": value}))


def against_the_gates(sides: Sides, assessment: Assessment) -> Iterator[tuple[str, Row]]:
    """A comparison is broken where the qualified runs met it, and would not have with the present values."""
    views = [start.view for start in sides.qualified]

    def again(views: Sequence[RunView]) -> list[RunView]:
        return [_Replaced(view.run, view.entry, view.unreadable, present=sides.present.view) for view in views]

    def broken(gate: str, comparison: Comparison, met: Sequence[RunView]) -> Iterator[tuple[str, Row]]:
        for (before, after), fact in product(zip(met, again(met), strict=True), comparison.facts):
            if not same(then := before.value(fact), now := after.value(fact)):
                yield fact, Row("different", then, now, f"it would break the gate {gate}: {comparison.text}")

    for name, gate in sides.entry.plan.gates.items():
        if assessment.gates[name].advisory:
            continue
        for comparison in gate.comparisons:
            met = [view for view in views if view.compare(comparison).holds]
            if not any(view.compare(comparison).holds for view in again(met)):
                yield from broken(name, comparison, met)
        for versus in assessment.gates[name].versus:
            own = replace(versus.own, counted=again(versus.own.counted))
            if versus.outcome == "passed" != replace(versus, own=own).outcome:
                yield from broken(name, versus.comparison, versus.own.counted)
