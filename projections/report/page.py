"""The page: its sections put together, and the policy that keeps it from making any request."""

import base64
import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import get_args

import jinja2
from markupsafe import Markup

from ledger.plan.plan import Mode
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from ledger.state.siblings import siblings
from ledger.wording import count, first_few, mode_in_words, plural, short, spell
from projections import privacy
from projections.documents.gate_document import GateDocument
from projections.judge import verdicts
from projections.report import candidates, notices
from projections.report.chains import Chains
from projections.report.comparison import compared
from projections.report.decisions.of_plan import decisions
from projections.report.record import record
from projections.report.stored import Stored

_DECISIONS = ("grids", "load", "baselines", "drift")


def render(history: History, entries: Mapping[str, PlannedCandidate], stored: Stored) -> bytes:
    """`history` is a verified one, so every object that was not redacted is there."""
    entries = dict(sorted(entries.items(), key=lambda labelled: _place_in_its_plan(labelled[1])))
    chains = Chains(history, stored)
    document, traced = GateDocument(history, privacy.published, left_out=siblings(history)).typed(entries)
    by_plan: dict[str, list[candidates.CandidateSection]] = {}
    for label, entry in entries.items():
        section = candidates.section(history, label, verdicts.assess(history, entry), chains, stored)
        by_plan.setdefault(entry.plan.name, []).append(section)
    plans = {name: decisions(history, listed, chains) for name, listed in by_plan.items()}
    sections = [section for plan in plans.values() for section in plan.sections]

    style, script = _asset("report.css"), _asset("report.js")
    context = {
        "plans": plans,
        "numbers": {section.label: number for number, section in enumerate(sections, 1)},
        "sections": sections,
        "causes": {label: notices.causes(document, label) for label in entries},
        "has": {part: any(getattr(plan, part) for plan in plans.values()) for part in _DECISIONS},
        "record": record(document, traced, [each.label for each in sections], chains),
        "compared": compared(sections, chains),
        "no_plan": history.no_plan,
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
    page = _template().render(context, data=Markup(data))
    return page.encode(errors="replace")


@cache
def _template() -> jinja2.Template:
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
    return environment.get_template("page.html")


def _place_in_its_plan(entry: PlannedCandidate) -> tuple[str, int]:
    """The order in which they were asked for must break no tie, and `verify` cannot know it."""
    return entry.plan.name, [*entry.plan.candidates].index(entry.name)


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
