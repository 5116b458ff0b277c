"""The README's first command and the whole tutorial, typed as the pages give them."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.pages import as_pattern, blocks, on_path, steps_of
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import REVISION

README, TUTORIAL = REPOSITORY / "README.md", REPOSITORY / "docs/tutorial.md"
# Prints the recorded log of a start with that cache. Under an SLO it is slow, so that the client is never the limit.
STAND_IN = f"""
shift
cache=256m seqs=4 ttft=5 previous=
for word; do
  case "$previous $word" in
    "--kv-cache-memory-bytes 8M") cache=8m ;;
    "--max-num-seqs "*) seqs=$word ttft=400 ;;
  esac
  previous=$word
done
sed "s/'max_num_seqs': 4/'max_num_seqs': $seqs/" {shlex.quote(str(FIXTURES))}/cache-$cache.log > "$0.log"
cd {shlex.quote(str(REPOSITORY))}
exec {shlex.quote(sys.executable)} -m tests.support.services.timed_server --log "$0.log" --ttft-ms $ttft --model "$@"
"""


def without_figures(text):
    """Ids and measurements differ in each run, and so does the width of their columns."""
    lines = re.sub(r"\b[0-9a-f]{8,}\b|\d+(?:[,.]\d+)*", "#", text).splitlines()
    return "".join(" ".join(line.split()) + "\n" for line in lines)


def assert_shows(printed, shown):
    assert not shown or re.fullmatch(as_pattern(without_figures(shown)), without_figures(printed)), printed


def follow_the_tutorial(user):
    """Gives what the first command printed."""
    printed = []
    for text in blocks(TUTORIAL, "(?:toml|console)"):
        if named := re.match(r"# .*?(\S+\.toml)\n", text):
            with (user.folder / named[1]).open("a", encoding="utf-8") as plan:
                plan.write(text)
        for command, code, shown in steps_of(text):
            # The test's machine is offline, and has this one commit of the model.
            offline = f" --revision {REVISION} --host 127.0.0.1" if " -- vllm " in command else ""
            environment = {**os.environ, "EVIDENCE_HOME": str(user.home)}
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
            done = subprocess.run(["sh", "-c", command + offline], cwd=user.folder, env=environment, **output)
            assert done.returncode == code, f"{command}\n{done.stdout}"
            assert_shows(done.stdout, shown)
            printed.append(done.stdout)
    return printed[0]


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    on_path(tmp_path, monkeypatch, "vllm", STAND_IN)


@pytest.mark.parametrize(
    "server", ["stand_in", pytest.param("vllm", marks=[pytest.mark.service, pytest.mark.xdist_group("vllm")])]
)
def test_the_commands_print_what_the_pages_show(newcomer, server, request, tmp_path, monkeypatch):
    request.getfixturevalue(server)
    on_path(tmp_path, monkeypatch)
    # Where another test has one of two cores, two threads mostly wait for each other.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    first = follow_the_tutorial(newcomer)

    [shown] = blocks(README, "text")
    assert_shows(first, f"...\n{shown}")
    gates = [line for line in shown.splitlines() if " passed " in line]
    assert len(gates) == 6 and set(gates) <= set(first.splitlines())
    candidates = newcomer.run("status", "tuning", "--json").json["plans"]["tuning"]["candidates"]
    assert {each["name"]: (each["verdict"], bool(each["promoted"])) for each in candidates} == {
        "batch-1": ("qualified", False),
        "batch-4": ("qualified", True),
        "small-cache": ("rejected", False),
    }
    newcomer.run("verify", "--deep")


def test_the_tutorial_begins_with_the_readmes_command():
    assert steps_of(blocks(TUTORIAL, "console")[0])[0].command in blocks(README, "sh")[0]
