"""What has changed against a base ledger, as Markdown for a pull request."""

from collections import Counter
from collections.abc import Iterable, Iterator

from cli.views import gate_formats
from cli.views.gate_formats import literal, signed, state_of
from evidence_ledger.judge.base_ledger import Base
from ledger.wording import count, first_few, mode_in_words, short
from projections.documents.models.gates import Candidate, Gates, Plan, Run
from projections.report import notices
from projections.report.notices import Notice

_ONLY_IN_THE_BASE = "only in the base"
_GRAVITY = {"rejected": 0, "qualified": 2, "pruned": 3}
_NAMES_SHOWN = 5


def markdown(now: Gates, base: Base) -> str:
    before, blocks = base.document, []
    if base.lacking:
        blocks += [
            "### ⚠️ This ledger lacks events that the base has",
            "They may hold a failure. Merge the base, or `evidence pull` from it, and look again.",
            "\n".join(f"- {literal(origin)} {how}" for origin, how in base.lacking.items()),
        ]
    earlier, unchanged = _labels(before), []
    blocks += _headline(before, now)
    for place, label in _labels(now).items():
        if place not in earlier:
            blocks += gate_formats.in_full(now, label, "not in the base's bundle" if base.is_bundle else "new")
        elif changes := list(_candidate(before, earlier[place], now, label)):
            blocks += changes
        else:
            unchanged.append(now.candidates[label].verdict)
    for place in sorted(earlier.keys() - _labels(now).keys()):
        blocks += gate_formats.in_full(before, earlier[place], f"removed: {_ONLY_IN_THE_BASE}")
    for name in now.plans | before.plans:
        was, is_now = (notices.of_plan(each, name) if name in each.plans else () for each in (before, now))
        if listed := gate_formats.as_list(
            [*_revised(before.plans.get(name), now.plans.get(name)), *_differing(was, is_now)]
        ):
            blocks += [f"### The plan {literal(name)}", listed]
    if listed := gate_formats.as_list(_differing(notices.of_ledger(before), notices.of_ledger(now))):
        blocks += ["### Elsewhere in the ledger", listed]
    if not now.candidates:
        return "\n\n".join([*blocks, f"{notices.no_plan_in_words(now).capitalize()}."])
    verdicts = ", ".join(f"{times} {signed(verdict)}" for verdict, times in Counter(unchanged).items())
    return "\n\n".join([*blocks, f"{count(len(unchanged), 'candidate')} unchanged{verdicts and ': '}{verdicts}."])


def _headline(before: Gates, now: Gates) -> Iterator[str]:
    """The worst verdict of the plans in which a candidate is new, or has another verdict or other runs."""
    earlier = {place: before.candidates[label] for place, label in _labels(before).items()}
    moved = {
        new.plan
        for place, label in _labels(now).items()
        for old, new in [(earlier.get(place), now.candidates[label])]
        if not old or (old.id, old.verdict, old.runs) != (new.id, new.verdict, new.runs)
    }
    verdicts = {label: each.verdict for label, each in now.candidates.items() if each.plan in moved}
    if verdicts:
        worst = min(verdicts.values(), key=lambda verdict: _GRAVITY.get(verdict, 1))
        names = [literal(label) for label, verdict in verdicts.items() if verdict == worst]
        others = Counter(verdict for verdict in verdicts.values() if verdict != worst)
        rest = ", ".join(f"{times} {verdict}" for verdict, times in others.items())
        yield f"## {signed(worst)}: {first_few(names, _NAMES_SHOWN)}{rest and f' (beside {rest})'}"


def _labels(document: Gates) -> dict[tuple[str, str], str]:
    """A label gains its plan's name once another plan has that name too."""
    return {(each.plan, label.rpartition("/")[2]): label for label, each in document.candidates.items()}


def _revised(old: Plan | None, new: Plan | None) -> Iterator[Notice]:
    """A plan that had no evidence changes with no amendment, and its gates may ask less now."""
    if old and new and old.revision != new.revision:
        yield Notice("new revision", f"{short(old.revision)} became {short(new.revision)}", "")


def _candidate(before: Gates, former: str, now: Gates, label: str) -> Iterator[str]:
    old, new = before.candidates[former], now.candidates[label]
    rows = list(_gates(old, new))
    told = [*_evidence(old, new), *_notices(before, former, now, label)]
    if rows or told or (old.verdict, old.not_seen) != (new.verdict, new.not_seen):
        verdicts = " → ".join(map(signed, dict.fromkeys((old.verdict, new.verdict))))
        yield f"### {literal(label)}: {verdicts}{gate_formats.unseen(new)}"
        if rows:
            yield "\n".join(["| gate | was | is | why |", "|---|---|---|---|", *rows])
        yield from gate_formats.curves(new, leaving_out={run.id for run in old.runs if run in new.runs})
        if told:
            yield gate_formats.as_list(told)


def _notices(before: Gates, former: str, now: Gates, label: str) -> list[Notice]:
    """They are compared one by one, since two sums can read alike. Many changes in other plans are then summed up."""
    was, is_now = notices.of_candidate(before, former, in_full=True), notices.of_candidate(now, label, in_full=True)
    told = [*_differing(was, is_now)]
    moved = sum(each.kind == notices.SAME_RECIPE for each in told)
    if moved <= notices.MOST_APART or not (summed := notices.other_plans_summed_up(now, label)):
        return told
    rest = [each for each in told if not each.kind.startswith(notices.SAME_RECIPE)]
    rest.append(Notice(notices.SAME_RECIPE, f"new or changed in {count(moved, 'plan')}, and now {summed}", ""))
    if lifted := sorted(_rejecting(before.candidates[former]) - _rejecting(now.candidates[label])):
        text = f"rejected in {count(len(lifted), 'plan')}: {first_few(lifted, _NAMES_SHOWN)}"
        rest.append(Notice(f"{notices.SAME_RECIPE} {_ONLY_IN_THE_BASE}", text, ""))
    return rest


def _rejecting(candidate: Candidate) -> set[str]:
    return {other.plan for other in candidate.other_plans if other.verdict == "rejected"}


def _gates(old: Candidate, new: Candidate) -> Iterator[str]:
    for name, last in (old.gates | new.gates).items():
        gates = old.gates.get(name), new.gates.get(name)
        was, is_now = (state_of(gate) if gate else "no such gate" for gate in gates)
        if was != is_now or len({gate.reason for gate in gates if gate}) > 1:
            yield f"| {literal(name)} | {was} | {is_now} | {gate_formats.in_a_cell(last.reason)} |"


def _evidence(old: Candidate, new: Candidate) -> Iterator[Notice]:
    if old.id != new.id:
        yield Notice("new recipe", f"{short(old.id)} became {short(new.id)}, and no run carries over", "")
    had = {run.id: run for run in old.runs}
    for run in new.runs:
        if run.id not in had:
            yield Notice("new run", _run(new, run), "")
        elif (run.sources, run.status) != (had[run.id].sources, had[run.id].status):
            yield Notice("changed run", _run(new, run), "")
    kept = {run.id for run in new.runs}.union(*(other.runs for other in new.earlier_recipes))
    yield from (Notice(f"run {_ONLY_IN_THE_BASE}", _run(old, run), "") for run in old.runs if run.id not in kept)


def _run(candidate: Candidate, run: Run) -> str:
    broken = [
        name
        for name, gate in candidate.gates.items()
        if any(each.run == run.id and each.result == "broke" for each in gate.runs)
    ]
    text = f"{short(run.id)}, {mode_in_words(run.mode)}, with {', '.join(run.sources) or 'no file'}"
    return f"{text}; it broke {', '.join(broken)}" if broken else text


def _differing(before: Iterable[Notice], now: Iterable[Notice]) -> Iterator[Notice]:
    """One that has a time is of an event. Where that has only changed, as a promotion gone stale, it is told once."""
    was, is_now = (Counter(notice._replace(pointer="") for notice in each) for each in (before, now))
    yield from (is_now - was).elements()
    followed = {(notice.kind, notice.time) for notice in is_now - was}
    for notice in (was - is_now).elements():
        if followed.isdisjoint((f"{word} {notice.kind}", notice.time) for word in ("stale", "retracted")):
            yield notice._replace(kind=f"{notice.kind} {_ONLY_IN_THE_BASE}")
