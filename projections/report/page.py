"""The page: its sections put together, and the policy that keeps it from making any request."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import NamedTuple, get_args

import jinja2
from markupsafe import Markup

from ledger.plan.plan import Mode
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import siblings
from ledger.wording import count, first_few, mode_in_words, plural, short, spell
from projections import privacy
from projections.documents.gate_document import GateDocument
from projections.judge import trace, verdicts
from projections.judge.side_by_side import usual_facts
from projections.report import candidates, comparison, notices
from projections.report.chains import Chains, Value
from projections.report.decisions.of_plan import decisions
from projections.report.stored import Stored

_DECISIONS = ("grids", "load", "baselines", "drift")
_SUBJECTS_NAMED = 4


class _Linked(NamedTuple):
    subject: str
    notice: notices.Notice
    chain: str
    events: frozenset[str]


def render(history: History, entries: Mapping[str, PlannedCandidate], stored: Stored) -> bytes:
    """`history` is a verified one, so every object that was not redacted is there."""
    entries = dict(sorted(entries.items(), key=lambda labelled: _place_in_its_plan(labelled[1])))
    chains = Chains(history, stored)
    document, leaves = GateDocument(history, privacy.published, left_out=siblings(history)).with_leaves(entries)
    plain = document.as_json()
    by_plan: dict[str, list[candidates.CandidateSection]] = {}
    for label, entry in entries.items():
        section = candidates.section(history, label, verdicts.assess(history, entry), chains, stored)
        by_plan.setdefault(entry.plan.name, []).append(section)
    plans = {name: decisions(listed, chains) for name, listed in by_plan.items()}
    sections = [section for plan in plans.values() for section in plan.sections]

    def linked(subject: str, listed: Iterable[notices.Notice]) -> list[_Linked]:
        found = []
        for notice in listed:
            branch = trace.leaves_under(notice.pointer, plain, leaves)
            events = [event for leaf in branch for event in trace.events_behind(leaf)]
            chain = chains.claim(f"{subject}: {notice.kind}", events, reason=notice.text)
            found.append(_Linked(subject, notice, chain, frozenset(event.id for event in events)))
        return found

    states: list[dict[str, comparison.Cell]] = [
        {name: (Value(gate.state, "state", gate.chain), gate.state) for name, gate in each.gates.items()}
        for each in sections
    ]
    of_plans = {name: linked(name, notices.of_plan(document, name)) for name in plans}
    of_candidates = {each.label: linked(each.label, notices.of_candidate(document, each.label)) for each in sections}
    style, script = _asset("report.css"), _asset("report.js")
    context = {
        "plans": plans,
        "numbers": {section.label: number for number, section in enumerate(sections, 1)},
        "sections": sections,
        "causes": {label: notices.causes(document, label) for label in entries},
        "has": {part: any(getattr(plan, part) for plan in plans.values()) for part in _DECISIONS},
        "of_plans": of_plans,
        "of_candidates": of_candidates,
        "record": _record(
            *of_plans.values(), *of_candidates.values(), linked("the ledger", notices.of_ledger(document))
        ),
        "no_plan": history.no_plan,
        "compared": {
            "Recipe": comparison.lines([comparison.recipe(each.assessment, chains) for each in sections]),
            "Gates": comparison.lines(states),
            "Results of the latest run": comparison.lines([comparison.results(s.assessment, chains) for s in sections]),
        },
        "leading": {fact for each in sections for fact in _leading_facts(each.assessment)},
        "first_pair": _first_pair([each.assessment for each in sections]),
        "heads": dict(sorted(history.heads.items())),
        "ledger": history.state,
        "policy": f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        "style": Markup(style),
        "script": Markup(script),
    }
    data = json.dumps(
        chains.data() | {"modes": {mode: mode_in_words(mode) for mode in get_args(Mode)}},
        ensure_ascii=False,
        separators=(",", ":"),
    ).replace("<", "\\u003c")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        short=short,
        first_few=first_few,
        spell=spell,
        counted=count,
        plural=plural,
        LEFT_OUT=notices.LEFT_OUT,
        mode_in_words=mode_in_words,
    )
    page = environment.get_template("page.html").render(context, data=Markup(data))
    return page.encode(errors="replace")


def _place_in_its_plan(entry: PlannedCandidate) -> tuple[str, int]:
    """The order in which they were asked for must break no tie, and `verify` cannot know it."""
    return entry.plan.name, [*entry.plan.candidates].index(entry.name)


def _record(*lists: Iterable[_Linked]) -> list[_Linked]:
    """What is said alike of several candidates, such as their baseline, stands once."""
    alike: dict[tuple[str, str, frozenset[str]], list[_Linked]] = {}
    for each in (each for listed in lists for each in listed):
        alike.setdefault((each.notice.kind, each.notice.text, each.events), []).append(each)
    subjects = ([*dict.fromkeys(each.subject for each in same)] for same in alike.values())
    return [
        same[0]._replace(subject=first_few(of, _SUBJECTS_NAMED))
        for same, of in zip(alike.values(), subjects, strict=True)
    ]


def _first_pair(assessments: Sequence[verdicts.Assessment]) -> tuple[int, int]:
    """What Compare begins with: the first candidate's baseline and that candidate, or else the first two."""
    labels = [each.entry.label for each in assessments]
    baseline = assessments[0].baseline if assessments else None
    return (labels.index(baseline.entry.label), 0) if baseline and baseline.entry.label in labels else (0, 1)


def _leading_facts(assessment: verdicts.Assessment) -> list[str]:
    """What Compare shows unasked, besides the engine's own account. A run with a load probe has hundreds of facts."""
    return [
        *(fact for gate in assessment.entry.plan.gates.values() for fact in gate.facts),
        *usual_facts(assessment, assessment),
    ]


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
