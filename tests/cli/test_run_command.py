"""`evidence run -- COMMAND`, with a stand-in for `vllm` on the PATH."""

import os
import shlex
import sys

import pytest

from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import MODEL, files_under

SERVE = ("vllm", "serve", MODEL, "--tpot-ms", "0.5")
NAME = "smollm2-135m-instruct"
KEY = "k3y-of-the-0perator"


@pytest.fixture
def user(newcomer, tmp_path, monkeypatch):
    (program := tmp_path / "bin/vllm").parent.mkdir()
    program.write_text(
        f'#!/bin/sh\nshift\necho "key: $VLLM_API_KEY" > {tmp_path}/given\n'
        f'PYTHONPATH={REPOSITORY} exec {sys.executable} -m tests.support.services.timed_server --model "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return newcomer


def next_commands(result):
    lines = result.out.partition("Next:\n")[2].splitlines()
    return [shlex.split(line.strip().partition("  ")[0])[1:] for line in lines if "..." not in line]


def test_one_command_gives_a_verdict_that_verifies_and_advice_that_works(user):
    first = user.run("run", "--", *SERVE)
    assert user.states(NAME) == dict.fromkeys(
        ("identity", "started", "context", "boundary", "answers", "load"), "passed"
    )
    assert "warning" not in first.err
    second = user.run("run", "--", *SERVE, "--max-num-seqs", "4")
    assert f"{NAME}.toml holds another plan, so this one is {NAME}-2.toml" in second.err
    assert [words[0] for words in next_commands(second)] == ["run", "compare", "report"]
    for words in next_commands(second):
        user.run(*words)
    user.run("verify", "--deep")


def test_a_start_that_fails_is_told_what_to_change(user):
    result = user.run("run", "--name", "small", "--", *SERVE, "--log", FIXTURES / "cache-8m.log", code=1)
    assert "lower --max-model-len" in result.out
    assert [words[0] for words in next_commands(result)] == ["explain", "retract"]
    for words in next_commands(result):
        user.run(*words)
    assert user.verdict("small") == "incomplete"


def test_a_setup_that_never_started_is_not_offered_for_comparison(user):
    user.run("run", "--", *SERVE, "--log", FIXTURES / "cache-8m.log", code=1)
    assert [words[0] for words in next_commands(user.run("run", "--", *SERVE))] == ["run", "report"]


@pytest.mark.parametrize(
    ("options", "gate"),
    [
        (["--text", "!"], "answers"),
        (["--fault", "truncate"], "boundary"),
        (["--fault", "busy", "--after", "9"], "load"),
    ],
)
def test_each_default_check_can_fail(user, options, gate):
    result = user.run("run", "--json", "--name", "a", "--", *SERVE, *options, code=1)
    assert result.json["candidates"]["a"]["gates"][gate]["state"] == "failed"


def test_an_edited_plan_is_run_as_it_is_and_never_written_over(user):
    user.run("new", "--out", "mine.toml", "--", *SERVE)
    edited = (user.folder / "mine.toml").read_text() + '[gates.mine]\nrequire = ["engine.kv_cache_tokens >= 9999"]\n'
    user.write(edited, "mine.toml")
    assert "is run as it is" in user.run("run", "--name", "mine", "--", *SERVE, code=1).err
    assert user.states("mine")["mine"] == "failed"
    assert "edited by you" in user.refused("run", "--name", "mine", "--", *SERVE, "--seed", "1")
    assert (user.folder / "mine.toml").read_text() == edited

    (user.folder / "mine.toml").unlink()  # the default checks must not take the place of the stricter ones
    assert "the ledger has another plan named mine" in user.refused("run", "--name", "mine", "--", *SERVE)


def test_a_mistake_in_an_edited_plan_is_told(user):
    user.run("new", "--", *SERVE)
    user.write((user.folder / f"{NAME}.toml").read_text() + "requier = 1\n", f"{NAME}.toml")
    assert "requier" in user.refused("run", "--", *SERVE)


def test_a_key_reaches_the_server_and_no_file(user, tmp_path, monkeypatch):
    result = user.run("run", "--name", "a", "--", *SERVE, "--api-key", KEY)
    assert (tmp_path / "given").read_text() == f"key: {KEY}\n"
    assert KEY not in result.out + result.err
    assert [path for path in user.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []
    assert "VLLM_API_KEY is not set" in user.refused("run", "a.toml")
    monkeypatch.setenv("VLLM_API_KEY", "another-k3y")
    assert "amended" not in user.run("run", "a.toml").out
    assert (tmp_path / "given").read_text() == "key: another-k3y\n"
    user.run("verify", "--deep")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--", "no-such-vllm", "serve", MODEL], "is not on the PATH"),
        (["--", "vllm", "serve"], "cannot tell which model"),
        (["--", "vllm", "bench", "serve", "--model", MODEL], "starts no server"),
        (["--name", "../a", "--", *SERVE], "--name: a name is"),
        (["--repeat", "0", "--", *SERVE], "number of starts"),
        (["vllm", "serve", MODEL], "Put -- before"),
        ([*SERVE], "Put -- before"),
        (["--name", "a", "plan.toml"], "--name goes with a command"),
    ],
)
def test_what_is_refused_leaves_nothing_behind(user, arguments, said):
    assert said in user.refused("run", *arguments)
    assert (files_under(user.folder), user.home.exists()) == ({}, False)


def test_a_dry_run_writes_nothing(user):
    launch = user.run("run", "--dry-run", "--json", "--", *SERVE, "--port", "8123").json["candidates"][NAME]
    assert (launch["command"], files_under(user.folder)) == ([*SERVE, "--port", "8123"], {})


@pytest.mark.parametrize("name", ["-odd.toml", "plan"])
def test_a_plan_may_still_follow_the_dashes(user, name):
    user.run("new", "--out", "a.toml", "--", *SERVE)
    (user.folder / "a.toml").rename(user.folder / name)
    assert user.run("run", "--dry-run", "--json", "--", name, "a").json["starts"] == ["a"]


def test_a_ledger_above_or_one_that_is_named_is_used(user):
    user.run("--ledger", "elsewhere", "run", "--", *SERVE, "--log", FIXTURES / "cache-8m.log", code=1)
    assert ((user.folder / "elsewhere/ledger.json").exists(), user.ledger.exists()) == (True, False)
    user.run("init")
    user.folder = user.folder / "below"
    user.folder.mkdir()
    user.run("run", "--", *SERVE, "--log", FIXTURES / "cache-8m.log", code=1)
    assert [path.name for path in user.folder.iterdir()] == [f"{NAME}.toml"]
