"""A plan's name or a pattern, wherever candidates are named."""

import pytest

from evidence_ledger.judge import fit
from tests.support.fitting import DENSE
from tests.support.workspace import CANDIDATE, STARTED, good_log

GRID = f"""
name = "tuning"
[defaults]
{CANDIDATE}
[candidates.current]
[candidates.grid]
command = "vllm serve {{model}} --dtype float32 --max-model-len 512 --kv-cache-memory {{size}} --kv-cache-dtype {{kv}}"
matrix = {{ size = ["1M", "256M"], kv = ["nvfp4", "auto"] }}
{STARTED}"""
CELLS = {"grid-1M-nvfp4", "grid-1M-auto", "grid-256M-nvfp4", "grid-256M-auto"}


@pytest.fixture(autouse=True)
def planned(workspace):
    workspace.run("plan", workspace.write(GRID))
    workspace.plan(STARTED, CANDIDATE + "settings.seed = 1")


@pytest.mark.parametrize(
    ("label", "names"),
    [("tuning", {*CELLS, "current"}), ("tuning/grid-*", CELLS), ("grid-*", CELLS), ("*/?", {"a"}), ("trial/", {"a"})],
)
def test_commands_that_take_several(workspace, label, names):
    assert set(workspace.run("gates", label, "--json", code=3).json["candidates"]) == names
    assert set(workspace.run("report", label, "--out", "r.html", "--json").json["candidates"]) == names
    workspace.run("reparse", label)
    assert set(workspace.run("prune", label, "--reason", "no", "--json").json["events"]) == names
    judged = workspace.run("gates", "--json", code=3).json["candidates"]
    assert {name for name, each in judged.items() if each["verdict"] == "pruned"} == names
    assert len(workspace.run("log", label, "--kind", "*.pruned", "--json").json["events"]) == len(names)
    workspace.run("bundle", label, "--out", "b.zip")
    assert set(workspace.run("gates", "--ledger", "b.zip", "--json", code=3).json["candidates"]) == names


def test_commands_that_take_one(workspace):
    log = f"log={workspace.write(good_log())}"
    for command, *rest in (["collect", log], ["promote"], ["explain", "started"], ["attest", "--out", "a.json"]):
        assert "'grid-*' matches 4 candidates" in workspace.refused(command, "grid-*", *rest)
        assert "no candidate matches 'gird-*'" in workspace.refused(command, "gird-*", *rest)
        workspace.run(command, "tuning/cur*", *rest)
    assert workspace.candidate("current")["promoted"]
    assert "'grid-*' names all such" in workspace.refused("gates", "grid")


def test_pin_takes_what_the_named_candidates_name(workspace):
    for name in ("one", "two"):
        (workspace.folder / name).mkdir()
        workspace.write(DENSE, f"{name}/config.json")
    workspace.plan(STARTED, 'model = "./{x}"\nmatrix.x = ["one", "two"]', name="local")
    assert [each["locator"] for each in workspace.run("pin", "local/*-two", "--json").json["pins"]] == ["./two"]
    assert "--check takes locators" in workspace.refused("pin", "local", "--check")


def test_fit_prunes_only_the_cells_that_cannot_fit(workspace, monkeypatch):
    monkeypatch.setattr(fit, "has_accelerator", lambda: False)
    out = workspace.run("fit", "grid-*", "--prune", "--config", workspace.write(DENSE), code=1).out
    rows = {line.split()[0]: line for line in out.splitlines()[1:5]}
    assert (set(rows), len(out.splitlines())) == (CELLS, 8)
    assert ("does not fit" in rows["grid-1M-auto"], "is not modelled" in rows["grid-1M-nvfp4"]) == (True, True)
    assert [name for name in CELLS if workspace.verdict(name) == "pruned"] == ["grid-1M-auto"]
    assert "Unchanged since" in workspace.run("fit", "grid-256M-auto").out
    workspace.run("verify", "--deep")


def test_a_candidate_that_is_not_here_is_not_taken_for_the_plan_of_its_name(workspace):
    other = f"[candidates.b]\n{CANDIDATE}env.B = 1\n{STARTED}"
    workspace.plan(other, name="a")
    workspace.collect(candidate="b", log=good_log())
    workspace.run("bundle", "b", "--out", "b.zip")
    assert "write a/" in workspace.refused("gates", "a", "--ledger", "b.zip")
    workspace.run("gates", "a/", "--ledger", "b.zip")
    workspace.run("plan", workspace.write(f'name = "c"\n{other.replace(".b]", ".c]")}'))
    workspace.run("plan", workspace.write(f'name = "c"\n{other.replace(".b]", ".d]")}'))
    assert "write c/" in workspace.refused("prune", "c", "--reason", "no")
