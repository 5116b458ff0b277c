"""The scripts in examples/, run on real git repositories as their jobs would run them."""

import os
import re
import shlex
import subprocess
from uuid import uuid4

import pytest
import yaml

from tests.support.baselines import plan_text
from tests.support.handover import listed_secret, qualify
from tests.support.live import CHAT, SMOKE, live_plan
from tests.support.shared_data import REPOSITORY
from tests.support.team import git
from tests.support.workspace import COMMAND, STARTED, Workspace, failed_log, good_log

EXAMPLES = REPOSITORY / "examples"
ODD_BRANCH = "$(touch${IFS}made);`id`"


class Forge:
    """A repository whose main branch has a qualified candidate, and runners with nothing on them."""

    def __init__(self, owner, folder):
        self.owner, self.folder, self.origin = owner, folder, folder / "origin.git"
        owner.plan()
        qualify(owner)
        self.secret = listed_secret(owner, "ci", "--delegating")
        owner.run("project", "--out", "results")
        owner.run("verify", "--pin", "seen.pin")
        git(owner, "init", "--initial-branch=main")
        git(owner, "add", "evidence", "results", "seen.pin")
        git(owner, "commit", "-m", "Qualify")
        git(owner, "clone", "--bare", ".", self.origin)
        (folder / "bin").mkdir()
        (folder / "bin/evidence").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
        (folder / "bin/evidence").chmod(0o755)

    def checkout(self, branch="main", *options):
        runner = Workspace(self.folder / uuid4().hex)
        git(runner, "clone", f"--branch={branch}", *options, self.origin.as_uri(), ".")
        return runner

    def script(self, runner, name, *arguments, **variables):
        variables |= {"PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(REPOSITORY)}
        environment = {**os.environ, "EVIDENCE_HOME": str(runner.home), "OWNER_KEY": self.owner.owner, **variables}
        command = ["sh", EXAMPLES / name, *arguments]
        return subprocess.run(command, cwd=runner.folder, env=environment, capture_output=True, text=True)

    def record(self, branch, log, runner=None, **variables):
        runner = runner or self.checkout()
        files = f"log={runner.write(log)}", f"score={runner.write({'value': 20, 'run': uuid4().hex})}"
        arguments = "record", branch, "collect", "a", *files
        done = self.script(runner, "pull-request.sh", *arguments, EVIDENCE_KEY=self.secret, **variables)
        assert done.returncode == 0, done.stderr
        return runner

    def check(self, branch, base=None, **variables):
        """The exit code, the job's log and the comment."""
        runner, base = self.checkout(branch), base or self.checkout("main", "--depth=1").folder
        done = self.script(runner, "pull-request.sh", "check", base, "../comment.md", **variables)
        return done.returncode, done.stdout + done.stderr, (runner.folder.parent / "comment.md").read_text()


@pytest.fixture
def forge(workspace, tmp_path):
    return Forge(workspace, tmp_path)


def test_an_honest_failure_is_green_and_its_revert_is_red(forge):
    job = forge.record(ODD_BRANCH, failed_log(1), DOCUMENTS="results")
    code, log, comment = forge.check(ODD_BRANCH, DOCUMENTS="results", PIN="seen.pin")
    assert code == 0 and "qualified → ❌ rejected" in comment, log
    assert not [*forge.folder.rglob("made")]

    git(job, "push", "origin", "HEAD:main")
    git(job, "revert", "--no-edit", "HEAD", "HEAD~")
    git(job, "push", "origin", "HEAD:refs/heads/revert")
    code, log, comment = forge.check("revert", DOCUMENTS="results")
    assert (
        code != 0 and "events were lost or rewritten" in log and comment.startswith("### ❌ The ledger's check failed")
    )


def test_a_branch_that_is_behind_or_moves_during_its_job_keeps_every_run(forge):
    slow, other = forge.checkout(), forge.checkout()
    forge.record("change", good_log(1))
    forge.record("change", good_log(2), slow)
    forge.record("main", failed_log(3), other)
    code, log, comment = forge.check("change")
    assert (code, comment.count("new run")) == (0, 2) and "rejected" in comment, log


def test_the_workflows_own_command_records_a_live_failure_and_stays_green(forge):
    runner = forge.checkout()
    plan = runner.folder / live_plan(runner, STARTED + SMOKE + CHAT.replace('"hello" }', '"goodbye" }'))
    plan.write_text(plan.read_text().replace('"trial"', '"live"'))
    [line] = re.findall(r"ci/pull-request.sh record \S+ (.*)", (EXAMPLES / "pull-request.yml").read_text())
    done = forge.script(runner, "pull-request.sh", "record", "live", *line.split(), EVIDENCE_KEY=forge.secret)
    assert done.returncode == 0, done.stderr
    code, log, comment = forge.check("live")
    assert code == 0 and "live/a ` (new): ❌ rejected" in comment, log + comment
    assert comment.startswith("## ❌ rejected: ` live/a `")


def test_the_comment_says_that_an_amendment_was_refused(forge):
    runner = forge.checkout()
    runner.write(plan_text(name="trial"), "plan.toml")
    git(runner, "add", "plan.toml")
    git(runner, "commit", "-m", "Amend")
    git(runner, "push", "origin", "HEAD:refs/heads/amend")
    done = forge.script(runner, "pull-request.sh", "record", "amend", "plan", "plan.toml", EVIDENCE_KEY=forge.secret)
    assert done.returncode == 2 and "only an approver may amend" in done.stderr
    _, log, comment = forge.check("amend")
    assert comment.startswith("## ❌ The ledger does not have the plan") and "differs from the plan trial" in log


def test_a_bundle_in_the_ledgers_place_is_red(forge):
    forge.owner.run("bundle", "a", "--out", "a.zip")
    author = forge.checkout()
    git(author, "rm", "-r", "evidence")
    (forge.owner.folder / "a.zip").rename(author.ledger)
    git(author, "add", "evidence")
    git(author, "commit", "-m", "Pack")
    git(author, "push", "origin", "HEAD:refs/heads/packed")
    code, log, _ = forge.check("packed")
    assert code == 2 and "is not a folder" in log


def test_a_mistyped_file_is_red(forge):
    assert forge.check("main", PIN="seen.pim")[0] == 2
    code, _, comment = forge.check("main", base="../bsae")
    assert code == 2 and "could not be checked" in comment
    runner = forge.checkout()
    for pin, code in (("seen.pin", 0), ("seen.pim", 2)):
        assert forge.script(runner, "audit.sh", "evidence", "results", pin).returncode == code
    assert not (runner.folder / "seen.pim").exists()


def test_no_expression_is_pasted_into_the_workflows_scripts():
    jobs = yaml.safe_load((EXAMPLES / "pull-request.yml").read_text())["jobs"]
    scripts = [step["run"] for job in jobs.values() for step in job["steps"] if "run" in step]
    assert scripts and not any("${{" in script for script in scripts)
    assert "secrets." not in yaml.safe_dump(jobs["check"])


def test_a_failure_that_is_reverted_before_it_reaches_the_base_is_red(forge):
    job = forge.record("change", failed_log(1))
    git(job, "revert", "--no-edit", "HEAD")
    git(job, "push", "origin", "HEAD:refs/heads/change")
    code, log, _ = forge.check("change")
    assert code != 0 and "lacks events that git commit" in log


def test_a_run_is_pushed_although_the_branchs_documents_have_changed_meanwhile(forge):
    slow = forge.checkout()
    forge.record("change", good_log(1), DOCUMENTS="results")
    forge.record("change", failed_log(2), slow, DOCUMENTS="results")
    code, log, comment = forge.check("change", DOCUMENTS="results")
    assert code == 0 and "rejected" in comment, log
