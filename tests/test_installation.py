"""The product as a user gets it: installed far from the checkout, completed by a shell, and on read-only media."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cli.main import COMMANDS
from tests.support.read_only import read_only
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.team import projected
from tests.support.workspace import COMMAND, files_under, good_log

COMPLETION = 'eval "$(_EVIDENCE_COMPLETE=bash_source evidence)"'
PACKAGES = ("cli/", "collectors/", "ledger/", "projections/", "store/", "evidence_ledger/")
SCRIPT = """
import evidence_ledger
from evidence_ledger import Ledger

Ledger().append("x.ambient", {"celsius": 21.5})
print(*(event.body["celsius"] for event in Ledger().events("x.ambient")), evidence_ledger.__file__)
"""


def run(*command, code=0, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def installing(test):
    wanted = os.environ.get("EVIDENCE_TEST_INSTALL")
    skip = pytest.mark.skipif(not wanted, reason="it needs the package index: set EVIDENCE_TEST_INSTALL=1")
    return pytest.mark.service(pytest.mark.xdist_group("installation")(skip(test)))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The tracked files, as the working tree has them."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", folder]
    for step in (["init"], ["add", "--force", "."], ["commit", "-m", "Release"]):
        run(*git, *step)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture
def git_url(repository):
    return f"git+{repository.as_uri()}"


@installing
def test_the_wheel_holds_the_packages_with_their_templates_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {name for name in run("git", "ls-files", cwd=repository).splitlines() if name.startswith(PACKAGES)}
    assert any("report" in name and ".html" in name for name in held)


@installing
@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_copy_runs_a_campaign_beside_modules_of_the_same_names(source, request, tmp_path):
    environment, campaign = tmp_path / "environment", tmp_path / "campaign"
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", request.getfixturevalue(source))
    shutil.copytree(FIXTURES, campaign)
    (campaign / "store").mkdir()
    for name in ("cli.py", "store/__init__.py"):
        (campaign / name).write_text(f"raise SystemExit('the campaign folder\\'s {name} was imported')\n")

    def evidence(*arguments, code=0):
        return run(environment / "bin" / "evidence", *arguments, code=code, cwd=campaign)

    evidence("init")
    evidence("plan", "plan.toml")
    evidence("collect", "cache-8m", "log=cache-8m.log")
    evidence("collect", "cache-256m", "log=cache-256m.log", "bench=bench.json")
    candidates = json.loads(evidence("gates", "--json", code=1))["candidates"]
    assert {name: each["verdict"] for name, each in candidates.items()} == {
        "cache-8m": "rejected",
        "cache-256m": "qualified",
    }
    evidence("project", "--out", "results")
    assert "No drift" in evidence("project", "--out", "results", "--check")
    assert list(campaign.glob("results/*/gates.json"))
    evidence("report", "--out", "report.html")
    assert "cache-256m" in (campaign / "report.html").read_text(encoding="utf-8")

    # A script's own folder comes first on the import path, so this one lies apart from `store/` and `cli.py`.
    (tmp_path / "record.py").write_text(SCRIPT)
    celsius, module = run(python, tmp_path / "record.py", cwd=campaign).split(maxsplit=1)
    assert (celsius, Path(module).is_relative_to(environment)) == ("21.5", True)
    assert json.loads(evidence("verify", "--deep", "--json"))["supported"]["answer"] == "yes"
    assert completed("evidence ver", environment / "bin") == ["verify"]


def completed(line, folder=Path(sys.executable).parent):
    """What bash offers for the last word. Its options for the list can be set only at a prompt."""
    script = f"""
        {COMPLETION}
        compopt() {{ echo "$2"; }}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        read -r _ _ _ _ function _ < <(complete -p evidence)
        "$function" evidence
        echo "${{COMPREPLY[@]}}"
    """
    return run("bash", "-c", script, "bash", *line.split(" "), PATH=f"{folder}:{os.environ['PATH']}").split()


@pytest.mark.skipif(sys.platform != "linux", reason="it needs bash 4.4 or later")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("evidence ", [name for section in COMMANDS.values() for name in section]),
        ("evidence verify --de", ["--deep"]),
        ("evidence writer rev", ["revoke"]),
        ("evidence writer add KEY --role op", ["operator"]),
        ("evidence plan ", ["default"]),  # bash's own completion of file names
    ],
)
def test_bash_completes_commands_options_and_files(line, offered):
    assert completed(line) == offered


@pytest.mark.parametrize("home", ["read-only too", "new"])
def test_a_read_only_ledger_is_verified_and_projected(workspace, tmp_path, home):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 11})
    expected = projected(workspace)
    shutil.rmtree(workspace.ledger / "tmp")  # as git leaves it
    start, keys = read_only(workspace.ledger, workspace.home), tmp_path / "auditor" if home == "new" else workspace.home
    for folder in (workspace.ledger, workspace.home):
        run(*start, "touch", folder / "new", code=1)

    def evidence(*arguments):
        return run(
            *start, *COMMAND, *arguments, cwd=workspace.folder, EVIDENCE_HOME=str(keys), PYTHONPATH=str(REPOSITORY)
        )

    assert (
        json.loads(evidence("verify", "--deep", "--trust", workspace.owner, "--json"))["supported"]["answer"] == "yes"
    )
    assert "qualified" in evidence("gates")
    evidence("project", "--out", "results")
    assert files_under(workspace.folder / "results") == expected
