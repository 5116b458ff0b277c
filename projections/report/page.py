"""The page: its sections put together, and the policy that keeps it from making any request."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import resources
from typing import get_args

import jinja2
from markupsafe import Markup

from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import siblings
from ledger.wording import count, plural, short
from projections import privacy
from projections.documents.gate_document import GateDocument
from projections.judge import trace, verdicts
from projections.report import candidates, comparison, notices, plots
from projections.report.chains import Chains, Value
from projections.report.stored import Stored


def render(history: History, entries: Mapping[str, PlannedCandidate], stored: Stored) -> bytes:
    """`history` is a verified one, so every object that was not redacted is there."""
    chains = Chains(history, stored)
    document, leaves = GateDocument(history, privacy.published, left_out=siblings(history)).with_leaves(entries)
    plain = document.as_json()
    sections = [
        candidates.section(history, label, verdicts.assess(history, entry), chains, stored)
        for label, entry in entries.items()
    ]

    def linked(subject: str, listed: Iterable[notices.Notice]) -> list[tuple[str, notices.Notice, str]]:
        found = []
        for notice in listed:
            branch = trace.leaves_under(notice.pointer, plain, leaves)
            events = [event for leaf in branch for event in trace.events_behind(leaf)]
            found.append((subject, notice, chains.claim(f"{subject}: {notice.kind}", events, reason=notice.text)))
        return found

    states: list[dict[str, comparison.Cell]] = [
        {name: (Value(gate.state, "state", gate.chain), gate.state) for name, gate in each.gates.items()}
        for each in sections
    ]
    reached = Counter(each.assessment.verdict for each in sections)
    style, script = _asset("report.css"), _asset("report.js")
    context = {
        "plans": {name: [s for s in sections if s.assessment.entry.plan.name == name] for name in document.plans},
        "sections": sections,
        "tally": {verdict: reached[verdict] for verdict in get_args(verdicts.Verdict) if reached[verdict]},
        "causes": {label: notices.causes(document, label) for label in entries},
        "of_plans": {name: linked(name, notices.of_plan(document, name)) for name in document.plans},
        "of_ledger": linked("the ledger", notices.of_ledger(document)),
        "no_plan": history.no_plan,
        "of_candidates": {label: linked(label, notices.of_candidate(document, label)) for label in entries},
        "compared": {
            "Recipe": comparison.lines([comparison.recipe(each.assessment, chains) for each in sections]),
            "Gates": comparison.lines(states),
            "Results of the latest run": comparison.lines([comparison.results(s.assessment, chains) for s in sections]),
        },
        "heads": dict(sorted(history.heads.items())),
        "ledger": history.state,
        "frame": plots,
        "policy": f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        "style": Markup(style),
        "script": Markup(script),
    }
    data = json.dumps(chains.data(), ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(short=short, counted=count, plural=plural, LEFT_OUT=notices.LEFT_OUT)
    page = environment.get_template("page.html").render(context, data=Markup(data))
    return page.encode(errors="replace")


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
