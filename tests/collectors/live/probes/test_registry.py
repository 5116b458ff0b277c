import re
import subprocess
import sys
import tomllib

import pytest

from collectors.live.probes import registry
from collectors.parsers.plans.messages import probe_kinds
from collectors.parsers.records import probe_figures
from ledger.errors import InputError
from ledger.plan.load import Caveat
from tests.collectors.live.probes.probing import probe
from tests.support.load_records import load_probe
from tests.support.shared_data import REPOSITORY, SHARED, needs_shared

CASE = {"prompt": "Hello", "contains": "Hi"}
TASK = {"command": ["true"], "oracle": ["true"]}


def refusal(bad, files):
    def read(name):
        if name not in files:
            raise InputError(f"{name} is absent")
        return files[name]

    with pytest.raises(InputError) as caught:
        registry.inputs(bad, read)
    return str(caught.value)


@pytest.mark.parametrize(
    ("bad", "start"),
    [
        (probe("chat"), "cases: there is none"),
        (probe("chat", cases=[CASE, {"prompt": "Hello"}]), "cases[1].prompt: nothing checks"),
        (probe("chat", cases=[CASE | {"contains": ""}]), "cases[0].contains: "),
        (probe("chat", cases=[CASE | {"pattern": "(a"}]), "cases[0].pattern: not a regular"),
        (probe("chat", cases=[CASE | {"pattern": ""}]), "cases[0].pattern: "),
        (probe("chat", cases=[CASE | {"tool_call": {"name": "f"}}]), "cases[0].tool_call: "),
        (probe("chat", cases=[CASE | {"images": ["a.png"]}]), "cases[0].images: a.png is absent"),
        (probe("chat", cases=[CASE | {"images": ["notes"]}]), "cases[0].images: notes is not a PNG"),
        (probe("chat", cases_file="absent"), "cases_file: absent is absent"),
        (probe("chat", cases=[CASE], request={"stream": False}), "request.stream: "),
        (probe("needle", request={"messages": []}), "request.messages: "),
        (probe("needle", context_tokens=5120), "context_tokens: "),
        (probe("boundary", context_tokens=9), "context_tokens: "),
        (probe("boundary", timeout_s=1e30), "timeout_s: "),
        (probe("task", **TASK, cold=0, warm=0), "warm: "),
        (probe("task", **TASK, warm=101), "warm: "),
        (probe("task", **TASK | {"oracle": [""]}), "oracle: "),
        (probe("task", **TASK | {"command": ["a", "\0"]}), "command: "),
        *(
            (probe("command", command=["true"], source="s", output=output), "output: ")
            for output in ("", ".", "/a", "a/../../b", "~/a", "C:\\a")
        ),
    ],
)
def test_a_bad_probe_is_refused_by_its_key(bad, start):
    assert refusal(bad, {"notes": b"text"}).startswith(start)


@pytest.mark.parametrize(
    ("data", "start"),
    [
        (b"\n", "c holds no case"),
        (b'\n{"prompt": "a"}', "line 2: prompt: nothing checks"),
        (b'{"promt": "a"}', "line 1: unknown key \"promt\"; the nearest is 'prompt'"),
        (b'{"prompt": "a", "equals": 391}', "line 1: equals: input should be a valid string"),
        (b'[{"prompt": "a"}]', "line 1: a case is a JSON object"),
        (b'[\n{"prompt": "a"}\n]', "line 1: a case is a JSON object"),
        (b'{"prompt": ', "line 1, column"),
        (b'{"prompt": "caf\xe9", "equals": "a"}', "line 1: it has bytes that are not UTF-8"),
        (b'{"prompt": "\\ud800", "equals": "a"}', "line 1: it has a NaN"),
    ],
)
def test_a_bad_cases_file_is_refused_by_its_line(data, start):
    assert refusal(probe("chat", cases_file="c"), {"c": data}).startswith(f"cases_file: {start}")


def test_each_file_is_read_once():
    files = {"c": b'{"prompt": "a", "equals": "b", "images": ["one", "two"]}', "one": b"GIF89a", "two": b"\xff\xd8\xff"}
    asked = []
    both = probe("chat", cases=[CASE | {"images": ["one"]}], cases_file="c")
    registry.inputs(both, lambda name: asked.append(name) or files[name])
    assert sorted(asked) == ["c", "one", "two"]


def test_a_task_offers_only_the_times_that_it_takes():
    assert {"cold_ms", "warm_ms"} & set(registry.facts_of(probe("task", **TASK, cold=0))) == {"warm_ms"}


def test_every_kind_has_a_model_a_module_and_facts():
    assert set(probe_kinds()) == set(registry.KINDS) == {*probe_figures.BY_KIND, "load", "drift"}


def test_the_registry_loads_no_heavy_library():
    script = "import sys, collectors.live.probes.registry; print(*sys.modules.keys() & {'httpx', 'psutil', 'regex'})"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY).strip() == b""


def test_every_key_and_fact_is_in_the_manual():
    manual = (REPOSITORY / "docs/runs.md").read_text()
    harness = probe("command", command=["true"], source="s", output="o")
    for each in (probe("chat"), probe("needle"), probe("boundary"), probe("task", **TASK), harness):
        names = [*type(each).model_fields, *registry.facts_of(each)]
        assert [name for name in names if f"`{name}`" not in manual] == []


def test_every_key_and_fact_of_load_is_in_the_manual():
    manual, load = (REPOSITORY / "docs/load.md").read_text(), load_probe(concurrency=[1])
    facts = {re.sub(r"^(c1|capacity)\.|(?<=ms)\.p\d+$", "", name) for name in registry.facts_of(load)}
    names = [*type(load).model_fields.keys() - {"kind"}, *Caveat, *facts]
    assert [name for name in names if not re.search(rf"`(load\.)?{name}(\.p\d+)?`", manual)] == []


@needs_shared
def test_the_live_plan_asks_only_for_facts_that_its_probes_give():
    plan = tomllib.loads((SHARED / "cases/live-cpu/plan.toml").read_text())
    probes = {name: probe(**table) for name, table in plan["probes"].items()}
    for each in probes.values():
        registry.inputs(each, {}.__getitem__)
    words = [word for gate in plan["gates"].values() for line in gate["require"] for word in line.split()]
    asked = {word for word in words if word.partition(".")[0] in probes}
    assert len(asked) == 9
    assert asked <= {f"{name}.{fact}" for name, each in probes.items() for fact in registry.facts_of(each)}
