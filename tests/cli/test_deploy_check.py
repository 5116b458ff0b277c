"""`--plan`, by which a deploy job asks about the plan that is in its checkout."""

import re
import shlex

import pytest

from tests.support.baselines import candidate, freeze, measure, plan_text
from tests.support.shared_data import REPOSITORY

PAGE = (REPOSITORY / "docs/guard-an-upgrade.md").read_text(encoding="utf-8")


def versions(old, new):
    both = candidate("current") + candidate("upgraded", "current")
    return both.replace('WHICH = "current"', f'BUILD = "{old}"').replace('WHICH = "upgraded"', f'BUILD = "{new}"')


def deploy(workspace):
    """The exit code of the page's lines, as a job runs them."""
    lines = re.findall(r"^evidence (\w+ upgraded --plan [^#\n]*)", PAGE, re.MULTILINE)
    assert len(lines) == 2
    return next(filter(None, (workspace.run(*shlex.split(line), code=None).code for line in lines)), 0)


def test_the_pages_deploy_lines_follow_the_plan_from_one_upgrade_to_the_next(workspace):
    for name, new, latency, code in (("first", "b", 100, 0), ("second", "c", 200, 1), ("third", "d", 100, 0)):
        keys = {"name": name, "runs": 1, "candidates": versions(f"before-{new}", new)}
        workspace.write(plan_text(**keys), "plan.toml")
        assert deploy(workspace) == 2
        freeze(workspace, **keys)
        assert deploy(workspace) == 3
        measure(workspace, f"{name}/current", 100)
        measure(workspace, f"{name}/upgraded", latency)
        assert deploy(workspace) == code
        assert (f"BUILD={new}\n" in (workspace.folder / "serve.sh").read_text()) == (code == 0)


@pytest.mark.parametrize("edit", [{"candidates": versions("a", "c")}, {"runs": 5}])
def test_an_edit_under_the_same_name_has_no_verdict(workspace, edit):
    keys = {"runs": 1, "candidates": versions("a", "b")}
    freeze(workspace, **keys)
    workspace.write("# a remark\n" + plan_text(**keys), "plan.toml")
    assert list(workspace.run("gates", "--plan", "plan.toml", "--json", code=3).json["candidates"]) == [
        "current",
        "upgraded",
    ]
    workspace.write(plan_text(**keys | edit), "plan.toml")
    for command in ("gates", "export"):
        assert "differs from the plan upgrade" in workspace.refused(command, "upgraded", "--plan", "plan.toml")


def test_a_probes_files_need_not_be_there_and_a_recipes_may_not_differ(workspace):
    probe = '[probes.chat]\nkind = "load"\nconcurrency = [1]\ncases_file = "prompts.jsonl"\n'
    workspace.write('{"prompt": "hello"}\n', "prompts.jsonl")
    workspace.write("max-model-len: 4096\n", "serve.yaml")
    recipes = versions("a", "b") + 'command = "vllm serve {model} --config serve.yaml --port {port}"\n'
    freeze(workspace, candidates=recipes, more=probe)
    (workspace.folder / "prompts.jsonl").unlink()
    assert deploy(workspace) == 3
    workspace.write("max-model-len: 8192\n", "serve.yaml")
    assert deploy(workspace) == 2


def test_edited_prompts_have_no_verdict_and_masked_ones_are_no_edit(workspace):
    probe = '[probes.chat]\nkind = "load"\nconcurrency = [1]\ncases_file = "prompts.jsonl"\n'
    workspace.write('{"prompt": "Is hf_%s a token?"}\n' % ("aB3d" * 9), "prompts.jsonl")
    freeze(workspace, candidates=versions("a", "b") + 'command = "vllm serve {model} --port {port}"\n', more=probe)
    [frozen] = workspace.events("plan.frozen")
    assert frozen["body"]["inputs"]["chat"]["prompts.jsonl"]["masked_lines"] == [1]
    assert deploy(workspace) == 3
    workspace.write('{"prompt": "another"}\n', "prompts.jsonl")
    assert "differs from the plan upgrade" in workspace.refused("gates", "upgraded", "--plan", "plan.toml")
