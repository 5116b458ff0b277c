import pytest

from ledger.plan.engines import is_version
from tests.support import live
from tests.support.workspace import CANDIDATE, STARTED, good_log


@pytest.mark.parametrize(
    ("declared", "met", "unmet"),
    [
        ("0.32.0", "0.32.0 v0.32.0 0.32.0+cpu", "0.32 0.32.1 0.32.01 0.32.0rc1 0.32.0.dev5 0.32.0.post1"),
        ("v0.32", "0.32 0.32.0 0.32.7+cpu 0.32.1rc1.dev5", "0.320.0 0.3 1.0.32"),
        ("0.3", "0.3.3", "0.30.0 0.32.0"),
        ("0.32.0+cpu", "0.32.0+CPU 0.32.0", "0.32.0+cu129"),
        ("b6100", "6100", "61000"),
    ],
)
def test_versions(declared, met, unmet):
    assert [seen for seen in f"{met} {unmet}".split() if is_version(declared, seen)] == met.split()


def test_two_versions_of_one_recipe_are_told_apart(workspace):
    workspace.plan(STARTED, CANDIDATE + 'matrix.engine_version = ["0.29", "0.32"]')
    workspace.collect(candidate="a-0.32", log=good_log())
    workspace.collect(candidate="a-0.29", log=good_log(1).replace("0.32.0", "0.29.0"))
    workspace.run("gates")
    workspace.collect(candidate="a-0.29", log=good_log(2))
    assert "engine.version is '0.32.0', needs '0.29'" in workspace.candidate("a-0.29")["gates"]["identity"]["reason"]
    assert (workspace.verdict("a-0.29"), workspace.verdict("a-0.32")) == ("rejected", "qualified")


@pytest.mark.parametrize(("version", "verdict"), [("0.29", "qualified"), ("0.32", "incomplete")])
def test_a_sibling_of_another_version_is_no_better_fit(workspace, version, verdict):
    sibling = f'[candidates.b]\n{CANDIDATE}engine_version = "{version}"\nsettings.max_num_seqs = 4\n'
    workspace.plan(STARTED + sibling)
    workspace.collect(log=good_log())
    assert workspace.verdict() == verdict


@pytest.mark.parametrize(("top", "verdict"), [("", "qualified"), ('identity = "strict"', "incomplete")])
def test_a_version_that_no_run_shows_is_not_seen(workspace, top, verdict):
    workspace.plan(STARTED, CANDIDATE + 'engine_version = "0.32"', top=top)
    workspace.collect(log=good_log().replace("0.32.0", "?"))
    assert (workspace.verdict(), workspace.candidate()["not_seen"]) == (verdict, ["engine.version"])


def test_a_launched_server_is_held_to_it(workspace):
    text = (workspace.folder / live.live_plan(workspace, STARTED)).read_text()
    workspace.run("run", workspace.write(f'{text}\n[defaults]\nengine_version = "9.9"'), code=1)
    assert "needs '9.9'" in workspace.candidate()["gates"]["identity"]["reason"]


def test_an_amendment_to_it_is_public(workspace):
    workspace.plan(STARTED, CANDIDATE + 'engine_version = "0.32"')
    workspace.collect(log=good_log())
    workspace.plan(STARTED, CANDIDATE + 'engine_version = "0.33"')
    assert '"0.32" -> "0.33"' in workspace.run("gates", "--format", "markdown", code=3).out
