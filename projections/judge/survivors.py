"""The requests that a figure leaves out, and whether the plan has said how many it accepts."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ledger.plan import figures
from ledger.plan.benchmarks import AIPERF, BENCHMARKS, CANCELLED, INCOMPLETE, VLLM_BENCH
from ledger.plan.comparison import TURNED, is_number
from ledger.plan.load import level_of
from ledger.plan.probes import Chat, Load, Needle
from projections.judge.answer_lengths import tokens_short
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView

# Version 1 of the JSON parsers looked for no failures, but noted in this fixed form the rows that lacked a figure.
_GAP_IN_1 = re.compile(r"(\S+) covers only some items: (\d+) of \d+ items have no .*")
_SELECTS_5XX = re.compile(r"http_requests_total.*['\"]5")
_LEAST_FLOOR = 2  # one of 1 says only that the server answered


class Loss(NamedTuple):
    code: Code
    amount: float
    ceilings: Sequence[str]
    """The facts that rise with it. A gate that holds one down accepts it."""
    floors: Sequence[str] = ()
    """The facts that fall with it."""
    example: str = ""
    """A comparison that would accept it."""


class Survivors(NamedTuple):
    """Why a figure passes nothing in one run."""

    reason: Reason
    is_gated: bool
    """A binding gate on those failures was broken, so they are counted there."""


class _Limit(NamedTuple):
    """A comparison that limits a loss, in one run."""

    fact: str
    covers: float
    """How much of the loss it speaks for."""
    holds: bool
    is_binding: bool


def survivors(view: RunView, facts: Sequence[str]) -> Survivors | None:
    found = []
    for fact in facts:
        for loss in (loss for loss in _losses(view, fact) if loss.amount > 0):
            limits = list(_limits(view, loss))
            if sum({limit.fact: limit.covers for limit in limits if limit.holds}.values()) < loss.amount:
                rising = sorted(filter(view.number, loss.ceilings), key=lambda name: -(view.number(name) or 0))
                remedy = loss.example or next(filter(view.fact, (*rising, *loss.floors)), "a fact that counts them")
                reason = Reason(loss.code, (remedy,), view.entry.plan.role_of(fact), (), f"{loss.amount:,}", fact)
                found.append(Survivors(reason, any(limit.is_binding and not limit.holds for limit in limits)))
    return min(found, key=lambda each: each.is_gated, default=None)


def _limits(view: RunView, loss: Loss) -> Iterator[_Limit]:
    """A ceiling covers what its fact counted. `completed > 0` says nothing of 992 failures, so a floor must demand
    as many as were lost. A limit on a share covers them all."""
    for gate in view.entry.plan.gates.values():
        is_binding = not gate.advisory and view.entry.plan.binds(gate, view.entry.name)
        for check in map(view.compare, gate.comparisons):
            left = check.left.value if check.left else None
            left, right = check.sides or (left, check.right.value if check.right else check.required)
            if check.holds is None or not is_number(left) or not is_number(right):
                continue
            yield from _of_a_share(view, check, loss, is_binding)
            for fact, sign, value, bound in (
                (check.fact, check.operator, left, right),
                (check.other_fact or "", TURNED[check.operator], right, left),
            ):
                is_share = bound > 0 and _is_share(view, fact, value)
                is_demanding = is_share or bound >= max(loss.amount, _LEAST_FLOOR)
                if fact in loss.ceilings and sign in ("<", "<=", "==") and value > 0:
                    yield _Limit(fact, loss.amount if is_share else value, check.holds, is_binding)
                if fact in loss.floors and sign in (">", ">=", "==") and is_demanding:
                    yield _Limit(fact, loss.amount, check.holds, is_binding)


def _of_a_share(view: RunView, check: Check, loss: Loss, is_binding: bool) -> Iterator[_Limit]:
    """`failed / planned <= 0.01` is a ceiling, and `completed / num_prompts >= 0.99` a floor.

    What it divides by must be a count from the same result, with the lost requests in it.
    """
    part, _, whole = (each.strip() for each in check.fact.partition("/"))
    if [part, whole] != check.facts or not is_number(check.required) or not 0 <= check.required <= 1:
        return
    role, count, total = view.entry.plan.role_of(part), view.number(part) or 0, view.number(whole) or 0
    if not whole.startswith(f"{role}.") or figures.is_speed(whole.removeprefix(f"{role}.")):
        return
    if part in loss.ceilings and check.operator in ("<", "<=", "=="):
        yield _Limit(part, count, bool(check.holds), is_binding)
    if part in loss.floors and check.operator in (">", ">=", "==") and check.required and total >= count + loss.amount:
        yield _Limit(part, loss.amount, bool(check.holds), is_binding)


def _is_share(view: RunView, fact: str, value: float) -> bool:
    """Of 1 or of 100. The whole of either shows no loss, so it speaks of other requests."""
    role = view.entry.plan.role_of(fact)
    name, source = fact.removeprefix(f"{role}."), view.entry.plan.sources.get(role)
    selector = source.facts.get(name) if source else None
    is_whole = value == 1 and not figures.names_failures(name)
    return 0 < value < (100 if selector and figures.is_share(name, selector) else 1) and not is_whole


def _losses(view: RunView, fact: str) -> Iterator[Loss]:
    plan = view.entry.plan
    role = plan.role_of(fact)
    name, source = fact.removeprefix(f"{role}."), plan.sources.get(role)
    if role in plan.drift_probes:
        chats = f"{role}.{figures.CHATS_DIFFERING}"
        if plan.is_drift(fact) and fact != chats and view.fact(fact):
            yield Loss(Code.CHATS_DIFFER, view.number(chats) or 0, [chats])
    elif role in plan.probes:
        if figures.is_speed(name) and view.fact(fact):
            yield from _of_a_probe(view, role, fact)
    elif source and role not in ("log", "gpu") and view.fact(fact):
        if figures.is_speed(name, source.facts.get(name)):
            yield from _BY_FORMAT.get(source.format, _of_any_json)(view, role, name)
        elif name in source.facts and (lost := view.number(fact + figures.LOST)):
            yield _beside(view, role, name, lost)


def _of_a_probe(view: RunView, role: str, fact: str) -> Iterator[Loss]:
    """A wrong answer was served, and its time is among the figures. An SLO that was met has limited the failures."""
    probe = view.entry.plan.probes[role]
    part = level_of(probe, role, fact) if isinstance(probe, Load) else role
    counts = [f"{role}.errors"] if isinstance(probe, Chat | Needle) else []
    counts += dict.fromkeys((f"{part}.failed", f"{role}.failed"))
    floors = [f"{part}.{name}" for name in ("passed", "pass_rate", "pass_rate_low", "within_slo")]
    floors += [f"{role}.pass_rate", f"{role}.pass_rate_low"]
    if view.value(f"{part}.slo") != "met":
        yield Loss(Code.REQUESTS_FAILED, view.number(counts[0]) or 0, counts, floors)


def _of_a_benchmark(view: RunView, role: str, name: str) -> Iterator[Loss]:
    """A figure that a plan selects from a sweep may be of any level, unless its name says which."""
    own = view.level_of(f"{role}.{name}")
    for level in [own] if own else view.levels(role) or [""]:
        yield from _of_a_level(view, role, level)
    short, counted, total = tokens_short(view, role), f"{role}.{figures.TOKENS_SHORT}", f"{role}.total_output_tokens"
    floor = max(view.number(total) or 0, short)
    example = f"{counted} <= {short}" if view.number(counted) == short else f"{total} >= {floor}"
    # SGLang's total has the tokens that never came in it.
    floors = [total] if view.entry.plan.sources[role].format == VLLM_BENCH else []
    yield Loss(Code.ANSWERS_CUT_SHORT, short, [counted], floors, example)


def _of_a_level(view: RunView, role: str, level: str) -> Iterator[Loss]:
    """A ceiling on the total of all levels limits each."""
    keys = ("num_prompts", "completed", "failed", INCOMPLETE)
    sent, completed, failed, incomplete = (view.number(f"{role}.{level}{key}") for key in keys)
    failures, broken_off = ([*dict.fromkeys((f"{role}.{level}{key}", f"{role}.{key}"))] for key in keys[2:])
    floors, own = [f"{role}.{level}completed"], [] if level else _selected(view, role, figures.names_failures)
    yield Loss(Code.REQUESTS_FAILED, failed or 0, [*failures, *own], floors)
    yield Loss(Code.REQUESTS_UNACCOUNTED, incomplete or 0, broken_off, floors)
    # AIPerf keeps no record of a request that never ended, so its `failed` does not account for the rest.
    is_counted = sent is not None or (failed is not None and view.entry.plan.sources[role].format != AIPERF)
    if completed is None or not is_counted or view.value(f"{role}.{CANCELLED}") is True:
        # Their number is unknown, so a floor must at least be of the benchmark's size.
        yield Loss(Code.REQUESTS_UNCOUNTED, max(math.ceil((completed or 0) / 2), _LEAST_FLOOR), [], floors)
    if completed is not None and sent is not None:
        yield Loss(Code.REQUESTS_UNACCOUNTED, sent - completed - (failed or 0) - (incomplete or 0), [], floors)


def _of_a_scrape(view: RunView, role: str, name: str) -> Iterator[Loss]:
    errored, aborted, refused = (f"{role}.{key}" for key in ("requests_errored", "requests_aborted", "responses_5xx"))
    selectors = view.entry.plan.sources[role].facts
    own = _selected(view, role, lambda key: bool(_SELECTS_5XX.search(selectors[key].path)))
    for counts in ([errored], [aborted], [refused, errored, *own]):  # a request that errored may be answered with 500
        yield Loss(Code.REQUESTS_FAILED, view.number(counts[0]) or 0, counts)


def _of_any_json(view: RunView, role: str, name: str) -> Iterator[Loss]:
    """What the parser found beside the figure, and what the plan's own facts say."""
    body = view.run.evidence[role].body
    gaps = (_GAP_IN_1.fullmatch(note) for note in body.notes if body.parser.version == 1)
    lost = view.number(f"{role}.{name}{figures.LOST}") or 0
    yield _beside(view, role, name, max([lost, *(int(gap[2]) for gap in gaps if gap and gap[1] == name)]))
    for key, selector in sorted(view.entry.plan.sources[role].facts.items()):
        if (value := view.number(f"{role}.{key}")) is None:
            continue
        if figures.names_failures(key):
            yield _beside(view, role, name, min(value, 1) if figures.is_share(key, selector) else value, key)
        elif figures.is_short_of_all(key, value):
            yield _beside(view, role, name, 1, key)


def _beside(view: RunView, role: str, name: str, amount: float, own: str | None = None) -> Loss:
    """A floor or a share speaks for all of a loss, so it must be of the same requests, and not a quiz's."""
    selectors = view.entry.plan.sources[role].facts
    near = [selectors[key] for key in (name, own) if key in selectors]
    lost = view.fact(f"{role}.{name}{figures.LOST}")
    cited = (each.pointer or "" for each in (lost.fact.citations if lost else ()))
    known = figures.words(*(each.path for each in near), *cited)
    ceilings, floors = [], []
    for key, selector in sorted(selectors.items()):
        if key == name or figures.is_speed(key, selector) or not figures.tells_outcomes(key, selector.path):
            continue
        fact, is_failure = f"{role}.{key}", figures.names_failures(key)
        is_akin = figures.subjects_of(selector) <= known and any(figures.choose_alike(selector, each) for each in near)
        may_rise = is_failure or not figures.names_successes(key) or "not" in figures.words(key)
        if may_rise and (is_akin or not _is_share(view, fact, view.number(fact) or 0)):
            ceilings.append(fact)
        if is_akin and not is_failure:
            floors.append(fact)
    return Loss(Code.REQUESTS_FAILED, amount, ceilings, floors)


def _selected(view: RunView, role: str, is_wanted: Callable[[str], bool]) -> list[str]:
    selectors = view.entry.plan.sources[role].facts.items()
    return [f"{role}.{key}" for key, each in sorted(selectors) if is_wanted(key) and not figures.is_speed(key, each)]


_BY_FORMAT = {**dict.fromkeys(BENCHMARKS, _of_a_benchmark), "prometheus": _of_a_scrape}
