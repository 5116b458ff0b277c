"""A gate's state in words, with the values that decided it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from pydantic import JsonValue

from ledger.plan import differences
from ledger.plan.comparison import MEMBERSHIP, is_number
from ledger.plan.plan import IDENTITY
from ledger.rounding import figure, unit_of
from ledger.state.run import Observed
from ledger.wording import and_more, count, first_few, mode_in_words, short, spell
from projections import versus_words
from projections.judge.gates import GateState
from projections.judge.identity.declared import Commanded, commanded
from projections.judge.judgements import Judgement
from projections.judge.reason_codes import Code, Reason
from projections.judge.rules import Correction
from projections.judge.run_view import Check

Disclosure = Callable[[Observed | Commanded, JsonValue], JsonValue]


_NAMES_SHOWN = 8
_RUNS_SHOWN = 40
_ROOM = 300
_FIRST = ("failed", "undecided", "passed")
_SURVIVORS = "{needed} can pass only if a gate also sets a limit on {names}"
_SENTENCES = {
    Code.MODEL_NOT_SHOWN: "it does not show which model was served",
    Code.MODEL_IS_LOCAL_PATH: (
        'its model is a local path; identify it in the plan with expect = {{ "engine.model" = PATH }}'
    ),
    Code.SERVER_NOT_SEEN_AGAIN: "its server was not seen again after the probes",
    Code.MAY_BE_ANOTHER_COMMAND: (
        "its log may be of another command, as the two differ in {names}; if it is this candidate's, "
        "add that fact to `expect` in the plan"
    ),
    Code.FITS_A_SIBLING: (
        "{names} shows it to be a run of {found}; retract it or, if it is this candidate's, "
        "add that fact to `expect` in the plan"
    ),
    Code.NEVER_SEEN: "identity is strict, and no run shows {names}",
    Code.NOT_IN_THE_COMMAND: "which the command does not give",
    Code.NOT_THE_HARDWARE: "and the plan declares {needed}",
    Code.TOO_MANY_RANKS: "so the start took {found} GPUs, and the plan declares {needed}",
    Code.IDENTITY_NOT_PASSED: "its identity gate has not passed",
    Code.WRONG_RUN_MODE: "it was {found}, and the plan's run_mode demands {needed} runs",
    Code.NEEDS_NEW_RUN: "its {role} was recorded under an earlier definition, so a new run is needed",
    Code.NEEDS_REPARSE: "its {role} was read under an earlier definition; `evidence reparse` reads it again",
    Code.HARNESS_CHANGED: "its {role} was written by another command than the plan now has, so a new run is needed",
    Code.HARNESS_FAILED: "the command that wrote its {role} did not end well",
    Code.FILE_REDACTED: "its {role} was redacted",
    Code.FILE_UNREADABLE: "the stored bytes of its {role} are absent or changed; `evidence verify` names them",
    Code.MAY_BE_ANOTHER_MODEL: (
        "its {role} names a model that is not known to be this candidate's; "
        'if it is, say so in the plan with expect = {{ "{names}" = NAME }}'
    ),
    Code.OF_ANOTHER_TIME: "its {role} samples are of {found} and its log of {needed}, which no time zone explains",
    Code.OF_ANOTHER_SERVER: "its {role} is not of the start that its log shows: they differ in {names}",
    Code.START_BROKE_IT: "the same start broke this gate in run {run}",
    Code.FACT_ABSENT: "it did not report {names}",
    Code.FACT_MASKED: "it did not report {names}, which was masked as a credential",
    Code.COUNT_UNCERTAIN: "{names} is uncertain, as items in its {role} lack a key that its path needs",
    Code.DIVISION_BY_ZERO: "{names} divides by zero",
    Code.ONLY_ONE_MODALITY_LOGGED: "and the server may take more, since vLLM logs only the largest",
    Code.NOT_A_LIST: "which is one value and no list: compare it with == or !=",
    Code.SPELLED_OTHERWISE: "which may hold {needed} under another spelling: write the name as it stands there",
    Code.RATE_UNDECIDED: (
        "{names} is undecided: the rate lies between {found} and {needed}; more cases or requests would narrow that"
    ),
    Code.SLO_UNDECIDED: (
        "{names} is undecided: {found} requests missed the SLO, which is more than the {needed} that would meet it "
        "and too few to miss it; raise `requests`"
    ),
    Code.TOO_FEW_REQUESTS: "{names} is undecided: {found} requests can never show the SLO's share, and {needed} can",
    Code.CLIENT_WAS_THE_LIMIT: "{names} is undecided: the client was the limit; run it from a machine with a free core",
    Code.LOAD_CUT_OFF: "{names} was cut off, by `max_duration_s`, an interruption or a failure",
    Code.LEVEL_STOPPED_EARLY: "{names} was stopped early, as it had already missed the SLO",
    Code.LEVEL_TOO_SHORT: "{names} is undecided: it was measured before its load had built up; raise `requests`",
    Code.BACKLOG_GREW: (
        "{names} is undecided: its later requests took longer than its earlier ones, so the server may not keep up "
        "with that rate; raise `requests`"
    ),
    Code.STREAMS_STARVED: (
        "{names} is undecided: some streams waited out the measurement or were turned away, while others were served"
    ),
    Code.NOT_STREAMED: "{names} is undecided: answers came in bursts, which show no TPOT; does a proxy buffer them?",
    Code.NO_CAPACITY: "its {role} shows no capacity, as {cause}",
    Code.NO_LOAD_SENT: "no load was sent; `evidence explain CANDIDATE {names}` says why",
    Code.NOT_CONFIRMED: "no level that was met could be confirmed",
    Code.CAPACITY_MAY_BE_HIGHER: "the capacity may be above {found}, as {cause}",
    Code.REQUESTS_FAILED: "its {role} has failed requests ({found}), so " + _SURVIVORS,
    Code.REQUESTS_UNACCOUNTED: "its {role} has requests that neither completed nor failed ({found}), so " + _SURVIVORS,
    Code.REQUESTS_UNCOUNTED: (
        "its {role} does not show that every request completed, so {needed} passes only with a floor on {names}: "
        "the number that you expect, and no less than {found}"
    ),
    Code.ANSWERS_CUT_SHORT: (
        "its {role} seems to have answers that broke off (output tokens short: {found} or more), so {needed} cannot "
        'pass; if they ended by themselves, or you accept that, say so with a gate such as "{names}"'
    ),
    Code.CHATS_DIFFER: (
        "{found} of the fixed chats come to other prompt tokens than on the baseline, as another chat template would "
        "make them, so " + _SURVIVORS
    ),
    Code.NOT_A_NUMBER: "{names} divides by zero in some run, or has a value that is no number",
    Code.SAME_RESULT: "one {role} stands for both the candidate and its baseline; retract the run that it is not of",
    Code.SAME_SERVER: "it was attached to the very server that the baseline was, with no restart between them",
    Code.OTHER_WORKLOAD: (
        "the results in {role} are not of one benchmark, as they differ in {names}; if you mean to compare them "
        "all the same, compare that fact with baseline.{names} in a gate"
    ),
    Code.DRIFT_REFUSED: "its {role} cannot be compared with the baseline's, which has another {found}",
    Code.IS_A_RECORDING: "its {role} is a recording that was compared with nothing, so another run is needed",
    Code.OTHER_RECORDING: "its {role} was compared with a recording that does not count, so a new run is needed",
    Code.NO_RECORDING: "its baseline has no whole recording of {role}; run the baseline, and then this again",
    Code.IS_THE_BASELINE: "this is the baseline that the gate compares others with",
    Code.BASELINE_CRASHED: "its server failed in run {run}, and no gate for a baseline reads engine.outcome",
    Code.LOST_REQUESTS: "run {run} broke a limit on failed requests, and its figure is not among these",
    Code.NO_BASELINE: "its baseline '{names}' is not in the ledger, or the baselines lead in a circle",
    Code.BASELINE_NOT_QUALIFIED: "its baseline {names} is {found}, and only a qualified one lets it pass",
    Code.BASELINE_HELD_UP: "the baseline's run {run} cannot be used, and may not be skipped: {cause}{all_runs}",
    Code.OTHER_DEFINITION: "the baseline's plan defines {role} in another way; give both plans the same table",
    Code.TOO_FEW_TO_COMPARE: "undecided: too few results to compare ({found}), as each side needs {needed}",
    Code.NO_RATIO: "there is no ratio to a figure of zero or less",
    Code.WITHIN_NOISE: "undecided: the limit lies within the noise",
    Code.NO_RUNS: "no run to judge",
    Code.WAITS_FOR_GATES: "waits for an earlier gate to pass: {names}",
    Code.HELD_UP_BY_RUN: "run {run}{with_cause}{all_runs}",
    Code.HELD_UP_ONLY_BY_RUNS: (
        "run {run}{with_cause}; the gate would pass without that run{other_runs}, which `evidence retract` can withdraw"
    ),
    Code.RUN_DOES_NOT_COUNT: "run {run} does not count: {cause}",
    Code.TOO_FEW_PASSES: "met in {found} of the {needed} runs needed",
    Code.TOO_FEW_DIFFERENT_PASSES: "met in {found} of the {needed} runs needed; copies of one result count once",
    Code.NO_EVIDENCE: "no evidence of {names}",
    Code.FACTS_IN_DIFFERENT_RUNS: "no one run has all of {names}",
}

CORRECTIONS: dict[str, str] = {
    Correction.NOTES_DECIDE_NOTHING: "a remark among a log's notes no longer excuses a setting that the log lacks",
    Correction.SERVERS_OWN_OPTIONS: "a log is held to more of the server's options, and to no other program's",
    Correction.ERASED_REVIEW_HOLDS_PLAN: "a redacted review of a whole plan holds its later candidates back too",
    Correction.RESULTS_NAME_THEIR_MODEL: "a result that names a model must name the candidate's",
    Correction.SETTINGS_AS_TAKEN: "settings and options are compared as the engine takes them, and with its defaults",
    Correction.LOG_OF_ANOTHER_SETUP: "a log may not have arguments that the command lacks, or fit a sibling better",
    Correction.METRICS_SHOW_SETTINGS: "what /metrics shows of the KV cache must agree with the settings and the log",
    Correction.LOG_SHOWS_HARDWARE: "what a log shows of its device must agree with the declared hardware",
    Correction.SAMPLES_OF_THE_START: "GPU samples must be of the log's time and GPU, and not of an idle one",
    Correction.ANY_RANK_AGREES: "a server may state the cache size of any of its data-parallel ranks",
    Correction.SURVIVORS_PASS_NOTHING: "a latency or throughput cannot pass unless a gate limits failed requests",
    Correction.RESULT_COUNTS_WITHOUT_LOG: "a result that lacks a gate's fact keeps it from passing, even with no log",
    Correction.ONE_RESULT_COUNTS_ONCE: "a result counts once in any shape, and a start that broke a gate is no pass",
}


def in_words(why: Reason) -> str:
    cause = in_words(why.cause) if why.cause else ""
    is_unreported = why.cause and why.cause.code in (Code.FACT_ABSENT, Code.FACT_MASKED)
    return _SENTENCES[why.code].format(
        names=first_few(why.names, _NAMES_SHOWN),
        role=why.role,
        run=short(why.runs[0]) if why.runs else "",
        all_runs=_all_runs(why.runs),
        other_runs=and_more(len(why.runs) - 1),
        found=mode_in_words(str(why.found)) if why.code is Code.WRONG_RUN_MODE else why.found,
        needed=mode_in_words(str(why.needed)) if why.code is Code.WRONG_RUN_MODE else why.needed,
        cause=cause,
        with_cause=cause.removeprefix("it") if is_unreported else f": {cause}",
    )


def _all_runs(runs: Sequence[str]) -> str:
    if len(runs) < 2:
        return ""
    which = "them" if len(runs) <= _RUNS_SHOWN else f"the first {_RUNS_SHOWN}"
    command = f"evidence retract {' '.join(map(short, runs[:_RUNS_SHOWN]))} --reason TEXT"
    return f"; {len(runs):,} runs hold it up in all, and `{command}` withdraws {which}"


def corrections_in_words(corrections: Sequence[str]) -> str:
    return "; ".join(CORRECTIONS[correction] for correction in corrections)


def disclosed(check: Check, judgement: Judgement, disclose: Disclosure) -> Check:
    """With no more of what a command gives than its reader may see."""
    option = commanded(check, judgement.view.entry)
    return replace(check, required=disclose(option, None)) if option else check


def requirement(check: Check) -> str:
    return f"{check.fact} {check.operator} {check.other_fact or json.dumps(check.required, ensure_ascii=False)}"


def samples_behind(check: Check, judgement: Judgement) -> Observed | None:
    """How many samples a summary of telemetry rests on."""
    prefix = check.fact.rpartition(".")[0].rpartition(".")[0] or check.fact.partition(".")[0]
    return judgement.view.fact(f"{prefix}.samples") if prefix.partition(".")[0] in ("gpu", "host") else None


def reason(name: str, gate: GateState, disclose: Disclosure, room: int = _ROOM) -> str:
    """Comparisons that do not fit the room are only counted. Those that did not pass come first."""
    versus = sorted((each for each in gate.versus if each.pairs), key=lambda each: _FIRST.index(each.outcome))
    compared = _as_many_as_fit([versus_words.in_words(each, disclose) for each in versus], "; ", 2 * room)
    return "; ".join(filter(None, [_reason(name, gate, disclose, room), compared]))


def _as_many_as_fit(parts: Sequence[str], joint: str, room: int) -> str:
    """The first is always shown."""
    fit = max(sum(end <= room for end in accumulate(len(part) + len(joint) for part in parts)), 1)
    return joint.join(
        [*parts[:fit], *([f"{len(parts) - fit:,} more, which `evidence explain` shows"] if parts[fit:] else [])]
    )


def _reason(name: str, gate: GateState, disclose: Disclosure, room: int) -> str:
    if gate.obstacle:
        return in_words(gate.obstacle)
    broken = [judgement for judgement in gate.judgements if judgement.broke]
    if gate.state == "failed":
        parts = [
            f"runs differ in {a.fact.name}: {' and '.join(sides(disclose(a, None), disclose(b, None), a.fact.name))}"
            for a, b in gate.disagreements
        ]
        parts = [_as_many_as_fit(parts, "; ", room)] if parts else []
        if broken:
            checks = [check for check in broken[0].checks if check.holds is False]
            others = and_more(len(broken) - 1)
            where = f" (run {short(broken[0].view.run.id)}{others})" if len(gate.judgements) > 1 else ""
            if outdated := _under_an_earlier_probe(broken):
                where = f" (run {short(broken[0].view.run.id)}{others}, {outdated})"
            # `status` shows a reason up to its first semicolon.
            if described := _comparisons(checks, broken[0], disclose, room, " and " if outdated else "; "):
                parts.append(described + where)
            elif not any(each.outcome == "failed" for each in gate.versus):  # by a run that could not have passed it
                parts.append(f"run {short(broken[0].view.run.id)} breaks {requirement(checks[0])}")
        return "; ".join(parts)

    if name == IDENTITY:
        return _confirmation(gate.not_seen)
    passes = [judgement for judgement in gate.judgements if judgement.counts]
    allowed = f"allowed to fail in {len(broken)} of {len(gate.judgements)} runs" if broken else ""
    quoted = _comparisons(passes[-1].checks, passes[-1], disclose, room)
    if any(_comparisons(each.checks, each, disclose, room) != quoted for each in passes[:-1]):
        quoted += f" ({len(passes):,} runs met it, and this is the latest)"
    return "; ".join(filter(None, [quoted, allowed]))


def _under_an_earlier_probe(broken: Sequence[Judgement]) -> str | None:
    """Only if all that broke the gate was, for otherwise neither way out would help."""
    probes = [
        each.view.run.entry.plan.probes.keys() & each.view.outdated(check.facts)
        for each in broken
        for check in each.checks
        if check.holds is False
    ]
    if not all(probes):
        return None
    return (
        f"made under an earlier version of the probe {min(probes[0])}: "
        f"retract {'them' if broken[1:] else 'it'}, or give the plan a new name"
    )


def unconfirmed(judgements: Sequence[Judgement]) -> list[str]:
    """What the plan declares and some of these runs neither show nor contradict."""
    return list(dict.fromkeys(check.subject for j in judgements for check in j.checks if check.holds is None))


def _confirmation(unseen: Sequence[str]) -> str:
    return "nothing contradicts the plan" + (
        f"; not seen in the evidence: {first_few(unseen, _NAMES_SHOWN)}" if unseen else ""
    )


def _comparisons(
    checks: Sequence[Check], judgement: Judgement, disclose: Disclosure, room: int, joint: str = "; "
) -> str:
    parts = []
    for because, group in groupby((check for check in checks if not check.is_versus), key=lambda check: check.because):
        described = [describe(check, judgement, disclose) for check in group]
        if because:  # it is said once, after the last of them
            ending = f", {in_words(because)}"
            described = [_as_many_as_fit([each.removesuffix(ending) for each in described], " and ", room) + ending]
        parts += described
    return _as_many_as_fit([*dict.fromkeys(parts)], joint, room)


def describe(check: Check, judgement: Judgement, disclose: Disclosure) -> str:
    required, check = check.required, disclosed(check, judgement, disclose)
    unsaid = "" if check.required is required else "what the plan's command gives"
    if check.listing:
        return f"{check.fact} was not given, needs {unsaid or differences.clipped(spell(check.required))}"
    if check.sides:
        return _arithmetic(check, *check.sides)
    if check.absent or not check.left:
        return f"no evidence of {', '.join(check.absent)}"
    name, seen = check.left.fact.name, disclose(check.left, check.required)
    if check.operator in MEMBERSHIP and not check.because:
        return _membership(check, seen)
    found, wanted = sides(seen, disclose(check.right, None) if check.right else check.required, name, not check.right)
    wanted = unsaid or wanted
    if check.right:
        wanted = f"{'what the server says' if check.other_fact == check.fact else check.other_fact} ({wanted})"
    text = f"{name} is {found}"
    if check.because:
        return f"{text}, {in_words(check.because)}"
    if check.fact == "engine.outcome" and (cause := judgement.view.fact("engine.failure")):
        text += f" ({disclose(cause, None)})"
    if (samples := samples_behind(check, judgement)) and samples != check.left:
        text += " in 1 sample" if samples.value == 1 else f" over {spell(samples.value)} samples"
    if check.between_starts:
        again = ", ".join(dict.fromkeys(sides(disclose(each, None), seen, name)[0] for each in check.between_starts))
        text += f" (between two starts of the baseline it is {again})"
    if check.operator == "==" and check.holds and not check.right:
        return text
    return f"{text}, needs {wanted}" if check.operator == "==" else f"{text}, needs {check.operator} {wanted}"


def sides(one: JsonValue, other: JsonValue, name: str, is_declared: bool = False) -> tuple[str, str]:
    """Two values of the fact `name`, each as short as can be while it shows how they compare.

    The second stays exact if the plan declares it.
    """
    if is_number(one) and is_number(other):
        return figure(one, name, [other]), figure(other, name, [other if is_declared else one])
    first, second = spell(one), spell(other)
    if max(len(first), len(second)) > differences.ROOM and type(one) is type(other) and first != second:
        edit, *rest = differences.edits(one, other)
        more = f" (and {count(len(rest), 'more difference')})" if rest else ""
        return edit.before or f"without {edit.after}", (edit.after or f"without {edit.before}") + more
    return brief(one, name), brief(other, name)


def brief(value: JsonValue, name: str) -> str:
    return figure(value, name) if is_number(value) else differences.clipped(spell(value))


def _membership(check: Check, seen: JsonValue) -> str:
    has = check.holds == (check.operator == "has")
    subject = check.fact if isinstance(seen, list) else f"{check.fact} is {brief(seen, check.fact)}, which"
    demand = "" if check.holds else ", and must not" if has else ", and must have it"
    return f"{subject} {'has' if has else 'lacks'} {spell(check.required)}{demand}"


def _arithmetic(check: Check, left: JsonValue, right: JsonValue) -> str:
    name = next(filter(unit_of, (check.fact, check.other_fact or "")), "")
    found, wanted = sides(left, right, name, is_declared=not check.other_fact)
    found, wanted = ("not a number" if side is None else text for side, text in ((left, found), (right, wanted)))
    wanted = f"{check.other_fact} ({wanted})" if check.other_fact else wanted
    return f"{check.fact} is {found}, needs {'' if check.operator == '==' else f'{check.operator} '}{wanted}"
