"""The texts that a report shows anyway, and so need not hide where a cited line repeats them."""

import re
from collections.abc import Iterator

from ledger.plan.hub_names import hub_identity
from ledger.plan.plan import Candidate, Plan
from ledger.plan.values import texts_in
from ledger.state.history import History
from ledger.state.run import Observed
from projections import privacy
from projections.documents.recipe import recipe_settings

_IN_A_PATH = re.compile(r"""'([^']*)'|"([^"]*)"|([A-Za-z_]\w*)""")


def public_texts(history: History) -> set[str]:
    """What plans say of themselves outside their commands and prompts, and what documents repeat of facts."""
    texts = {"cold", "warm", "ready", "auto"}
    for revision in history.revisions.values():
        texts.update(_of_plan(revision.body.plan))
    for run in history.runs.values():
        for seen in (Observed(fact, each) for each in run.evidence.values() for fact in each.body.facts):
            for text in texts_in(privacy.published(seen)):
                texts.update([text, *re.split(r"[ ,@]+", text), f"v{text}"])
            texts.update(seen.fact.name.split("."))
    return texts - {""}


def _of_plan(plan: Plan) -> Iterator[str]:
    yield from (plan.name, *plan.candidates, *plan.gates, *plan.sources, *plan.probes)
    yield from texts_in([limit.value for gate in plan.gates.values() for limit in gate.limits])
    for selector in (each for source in plan.sources.values() for each in source.facts.values()):
        yield from (text for found in _IN_A_PATH.findall(selector.path) for text in found)
        yield from re.findall("[A-Za-z]+", selector.path)
    for candidate in plan.candidates.values():
        yield from _of_candidate(candidate)


def _of_candidate(candidate: Candidate) -> Iterator[str]:
    yield from texts_in([candidate.engine, candidate.model, candidate.revision, candidate.settings, candidate.expect])
    yield from filter(None, hub_identity(candidate.model))
    for name, value in recipe_settings(candidate).items():
        yield from (name.removeprefix("env."), f"--{name.replace('_', '-')}")
        yield from (value, *re.split("[,@]", value)) if privacy.WITHHELD not in value else ()
