"""What someone who holds the key can sign, and `verify --deep` must find."""

from dataclasses import replace

import pytest

from collectors.parsers import formats
from collectors.parsers.plans import toml_plan
from ledger.events.bodies.runs import FactsObserved
from ledger.events.facts import Citation, Fact
from tests.support.workspace import failed_log, good_log, plan_text


def with_fact(name, **changes):
    def change(readings):
        facts = [fact.model_copy(update=changes) if fact.name == name else fact for fact in readings[0].facts]
        return [replace(readings[0], facts=facts)]

    return change


def with_facts(change):
    return lambda readings: [replace(readings[0], facts=change(list(readings[0].facts)))]


INVENTED = Fact(name="engine.weights_gib", value=1, citations=[Citation(line=3)])


@pytest.mark.parametrize(
    ("log", "forgery", "complaint"),
    [
        (failed_log(), with_fact("engine.outcome", value="ready"), "engine.outcome is not what"),
        (
            good_log(),
            with_fact("engine.kv_cache_tokens", citations=[Citation(line=2)]),
            "engine.kv_cache_tokens is not",
        ),
        (good_log(), with_fact("engine.tensor_parallel", value=True), "engine.tensor_parallel is not what"),
        (good_log(), with_facts(lambda facts: [*facts, INVENTED]), "engine.weights_gib is not what"),
        (
            good_log(),
            with_facts(lambda facts: [f for f in facts if f.name != "engine.dtype"]),
            "engine.dtype is left out",
        ),
        (good_log(), with_facts(lambda facts: [facts[0].model_copy(update={"value": 0}), *facts]), "stated twice"),
        (good_log(), lambda readings: [replace(readings[0], fingerprint="0" * 64)], "fingerprint"),
        (failed_log() + good_log(), lambda readings: readings[1:], "is in no run"),
        (good_log(), lambda readings: [replace(readings[0], notes=["requested.cpu_offload_gb"])], "its notes and"),
        (good_log(), with_fact("log.unread_arguments", value=["cpu_offload_gb"]), "log.unread_arguments is not"),
    ],
    ids=range(10),
)
def test_a_signed_fact_that_its_bytes_do_not_support(workspace, monkeypatch, log, forgery, complaint):
    workspace.plan()
    real = formats.ALL_FORMATS["vllm"]
    with monkeypatch.context() as patch:
        patch.setitem(formats.ALL_FORMATS, "vllm", replace(real, parse=lambda *given: forgery(real.parse(*given))))
        workspace.collect(log=log)
    workspace.run("verify")
    answer = workspace.run("verify", "--deep", "--json", code=1).json["supported"]
    assert answer["answer"] == "no"
    assert "000000000000.events line 4: " in answer["details"][0]
    assert complaint in answer["details"][0]


def test_a_signed_plan_that_is_not_its_file(workspace, monkeypatch):
    lowered = toml_plan.read(plan_text().replace(">= 10", ">= 1").encode())
    with monkeypatch.context() as patch:
        patch.setattr(toml_plan, "read", lambda data: lowered)
        workspace.plan()
    assert "line 2: the plan is not what" in workspace.run("verify", "--deep", code=1).out


@pytest.mark.parametrize("supersedes", [True, False])
def test_a_failing_file_cannot_be_swapped_for_a_passing_one(workspace, supersedes):
    workspace.plan()
    bad = workspace.collect(log=good_log(0), score={"value": 1})
    workspace.collect(log=good_log(1), score={"value": 12})
    failing, passing = [event for event in workspace.events("facts.*") if event["body"]["role"] == "score"]
    with workspace.writer().commit() as commit:
        commit.add(FactsObserved(**passing["body"] | {"run": bad, "supersedes": failing["id"] if supersedes else None}))
    assert workspace.verdict() == "rejected"
    assert workspace.run("verify", "--deep", "--json", code=3).json["supported"]["answer"] == "inconclusive"


def test_a_start_is_in_no_run_once_its_facts_were_superseded_by_another_starts(workspace):
    workspace.plan()
    workspace.collect(log=failed_log() + good_log())
    failing, passing = workspace.events("facts.*")
    with workspace.writer().commit() as commit:
        commit.add(FactsObserved(**passing["body"] | {"run": failing["body"]["run"], "supersedes": failing["id"]}))
    assert "is in no run" in workspace.run("verify", "--deep", code=1).out
