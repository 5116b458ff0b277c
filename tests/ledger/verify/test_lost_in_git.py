"""Whatever git drops, hides or refuses to tell is said, and each message's way out works."""

import re
import shlex
import shutil

import pytest

from ledger.disk import git as asking
from tests.support.team import clone, follow, git, join, merge, save
from tests.support.workspace import Workspace, failed_log, files_under, good_log

READING = (
    "gates",
    "explain a started",
    "explain results/trial/gates.json /candidates/a/verdict",
    "project --out results --check",
    "project --out new",
    "report --out report.html",
    "bundle a --dry-run",
    "verify",
    "push remote",
)
SIGNING = ("promote a", "attest a", "bundle a --out a.zip")


@pytest.fixture
def owner(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    save(workspace)
    return workspace


@pytest.fixture
def bench(owner):
    """A colleague who has recorded a failure, and not yet committed it."""
    bench = join(owner, "bench")
    bench.collect(log=failed_log())
    return bench


def told_by(workspace, command, **options):
    result = workspace.run(*command.split(), **options)
    return result.out + result.err


def all_tell(workspace, commands, words):
    workspace.run("project", "--out", "results")
    for command in commands:
        assert words in told_by(workspace, command), command


def last_command(advice):
    return shlex.split(re.findall("`(.*?)`", advice)[-1])[1:]


def reverted(owner, other):
    merge(owner, other)
    git(owner, "revert", "--no-edit", other_head(owner))


def other_head(workspace):
    return (workspace.folder / ".git/FETCH_HEAD").read_text().split()[0]


def test_a_repository_of_another_user_is_named_with_gits_own_way_out(owner, bench, monkeypatch, tmp_path):
    reverted(owner, bench)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    all_tell(owner, READING + SIGNING, 'may go unnoticed here: git says "detected dubious ownership')
    git(owner, *last_command(owner.run("gates").err))
    assert "lacks events that git commit" in owner.run("gates", code=3).err


def test_git_that_is_absent_slow_or_broken_is_named(owner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert "git cannot be started" in owner.run("gates").err
        assert owner.run("log").err == ""
    with monkeypatch.context() as patch:
        patch.setattr(asking, "_TIMEOUT_S", 0)
        assert "git gave no answer" in owner.run("gates").err
    shutil.rmtree(owner.folder / ".git")
    owner.write("gitdir: gone\n", ".git")
    assert 'git says "not a git repository' in owner.run("gates").err


def test_a_clone_without_the_earlier_files_is_named(owner, bench):
    reverted(owner, bench)
    git(owner, "config", "uploadpack.allowFilter", "true")
    partial = Workspace(owner.folder.parent / "partial")
    git(partial, "clone", "--filter=blob:none", owner.folder.as_uri(), ".")
    assert "use a new, full clone" in partial.run("gates").err


def test_nothing_is_said_outside_a_repository_or_before_its_first_commit(owner, monkeypatch):
    shutil.rmtree(owner.folder / ".git")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert owner.run("gates").err == ""
    git(owner, "init")
    assert owner.run("gates").err == ""


def track(owner, bench):
    save(bench)
    git(owner, "remote", "add", "origin", bench.folder)
    git(owner, "fetch", "origin")
    git(owner, "branch", "--set-upstream-to", "origin/main")


def stash_other_work(owner):
    git(owner, "add", owner.write("notes"))
    git(owner, "stash")


@pytest.mark.parametrize(
    ("how", "place"),
    [
        ("stash", "stash@{0}"),
        ("stash -u", "stash@{0}"),
        ("an earlier stash", "stash@{1}"),
        ("reset", "the upstream branch origin/main"),
        ("stash and reset", "the commit under stash@{0}"),
    ],
)
def test_a_colleagues_failure_that_was_put_aside_is_told_and_no_verdict_is_signed(owner, bench, how, place):
    if how == "reset":
        track(owner, bench)
        git(owner, "merge", "origin/main")
        git(owner, "reset", "--hard", "HEAD~")
    elif how == "stash and reset":
        merge(owner, bench)
        stash_other_work(owner)
        git(owner, "reset", "--hard", other_head(owner) + "~")
    else:
        owner.run("pull", bench.ledger)
        git(owner, "stash", *["-u"] * (how == "stash -u"))
        if how == "an earlier stash":
            stash_other_work(owner)
    all_tell(owner, READING, f"lacks events that {place} has")
    for command in SIGNING:
        advice = owner.refused(*command.split())
        assert f"lacks events that {place} has" in advice
    git(owner, *last_command(advice))
    assert owner.run("gates", code=1).err == ""


def test_an_upstream_or_a_stash_with_nothing_more_or_nothing_signed_holds_nobody_back(owner):
    track(owner, clone(owner, "server"))
    stash_other_work(owner)
    checkpoint = owner.log_folder / "checkpoint"
    origin, _, rest = checkpoint.read_text().split("\n", 2)
    checkpoint.write_text(f"{origin}\n99\n{rest}")
    git(owner, "stash")
    assert owner.run("promote", "a").err == ""
    git(owner, "update-ref", "-d", "refs/remotes/origin/main")
    assert owner.run("attest", "a", "--out", "a.json").err == ""


@pytest.mark.parametrize("whose", ["own", "a colleague's"])
def test_an_old_copy_is_pushed_only_to_a_remote_that_has_what_it_lacks(owner, bench, whose):
    owner.run("push", "behind")
    if whose == "own":
        owner.collect(log=failed_log(1))
        owner.run("push", "whole")
        git(owner, "stash")
    else:
        bench.run("push", owner.folder / "whole")
        reverted(owner, bench)
    before = files_under(owner.folder / "behind")
    for remote in ("behind", "new"):
        assert "lacks these events too" in owner.refused("push", remote)
    assert files_under(owner.folder / "behind") == before and not (owner.folder / "new").exists()
    assert "lacks events that" in owner.run("push", "whole").err
    owner.run("gates", "--ledger", "whole", code=1)


def test_events_that_came_without_their_checkpoint_are_told_wherever_a_verdict_is(owner, bench):
    git(bench, "add", "evidence/objects", "*.events")
    git(bench, "commit", "-m", "Half")
    git(owner, "pull", "--no-rebase", bench.folder, "main")
    all_tell(owner, READING + SIGNING, "lie past the checkpoint")
    assert f"get logs/{bench.origin}/checkpoint" in owner.run("gates").err
    merge(owner, bench)
    assert owner.run("gates", code=1).err == ""


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(
    "rules",
    ["logs/\nobjects/\nforks/\n*.log", "log*\ncheckpoint*\n*.json\n*.events\n[0-9a-f][0-9a-f]/\n.*", "evidence/**"],
)
def test_the_repositorys_ignore_rules_leave_no_part_of_the_ledger_out(workspace, rules, earlier):
    workspace.write(f"{rules}\n*.pem\n", ".gitignore")
    if earlier:
        workspace.write("/tmp/\n", "evidence/.gitignore")
    workspace.plan()
    workspace.collect(log=failed_log())
    rivals = workspace.ledger / "forks" / workspace.log_folder.name
    rivals.mkdir(parents=True)
    shutil.copy(workspace.log_folder / "checkpoint", rivals / f"1-{'a' * 64}")
    whole = files_under(workspace.ledger)
    workspace.write("private", "evidence/logs/key.pem")
    other = clone(workspace, "other")
    assert files_under(other.ledger) == whole and not (other.ledger / "tmp").exists()
    assert other.verdict() == "rejected"


def test_what_the_ledgers_own_ignore_file_leaves_out_stays_out(workspace):
    workspace.write("/tmp/\n/objects/\n", "evidence/.gitignore")
    workspace.plan()
    assert not (clone(workspace, "other").ledger / "objects").exists()


GIVEN_UP = "the owner has closed the log on this one, so runs in the other do not count"


def test_closing_a_log_gives_up_events_that_cannot_be_taken_in_and_every_copy_says_so(owner, bench):
    git(bench, "commit", "-am", "Without the object")
    git(owner, "pull", "--no-rebase", bench.folder, "main")
    git(owner, "revert", "--no-edit", "HEAD")
    advice = owner.run("gates", code=3).err
    assert "the file is absent" in follow(owner, advice).err
    assert "a failure among them does not count" in owner.run(*last_command(advice)).err
    all_tell(owner, ("gates", "verify", "project --out results --check", "report --out r.html", *SIGNING), GIVEN_UP)
    owner.run("push", "remote")
    for copy in ("remote", "a.zip"):
        assert GIVEN_UP in owner.run("gates", "--ledger", copy).err
    assert GIVEN_UP in clone(owner, "auditor").run("gates").err
    assert GIVEN_UP in owner.run("gates", home=bench.home).err

    owner.run("pull", bench.ledger)
    assert "has a failure that was recorded after its writer's log was closed" in owner.run("gates", code=3).out


def test_a_closing_does_not_give_up_a_failure_that_came_and_was_reverted_after_it(owner, bench):
    owner.run("writer", "revoke", "bench", "--reason", "gone")
    reverted(owner, bench)
    assert owner.run(*last_command(owner.run("gates", code=3).err), "--json").json["changed"]
    assert GIVEN_UP in owner.run("gates").err
    assert not owner.run("writer", "revoke", "bench", "--reason", "gone", "--json").json["changed"]


def test_closing_one_log_gives_up_nothing_of_another(owner, bench):
    reverted(owner, bench)
    assert owner.run("owner", "rotate").err == ""
    owner.run("gates", code=3)


def test_the_writer_of_a_log_that_was_closed_unseen_is_told_and_not_held_back(owner, bench):
    merge(owner, bench)
    git(owner, "rm", "-r", f"evidence/logs/{bench.origin}")
    owner.run("writer", "revoke", "bench", "--reason", "damaged")
    merge(bench, owner)
    assert "The owner closed it without them" in bench.run("gates").err


def test_a_closing_excuses_no_event_that_the_owner_had_seen(owner, bench):
    merge(owner, bench)
    owner.run("writer", "revoke", "bench", "--reason", "gone")
    merge(bench, owner)
    git(bench, "restore", "--source", other_head(owner) + "~", f"evidence/logs/{bench.origin}")
    assert "this is an old copy" in bench.run("gates", code=3).err


@pytest.mark.parametrize("went_on", [False, True])
def test_the_owners_own_run_that_was_reverted_long_ago_has_a_way_out(owner, went_on):
    wrong = owner.collect(log=failed_log())
    save(owner)
    git(owner, "revert", "--no-edit", "HEAD")
    (owner.home / "signed" / owner.log_folder.name).unlink()
    if went_on:
        owner.run("put", owner.write("more work"))
        owner.run(*last_command(owner.run("gates", code=3).err))
    else:
        follow(owner, owner.run("gates", code=3).err)
        owner.retract(wrong)
    owner.run("project", "--out", "results")
    job = clone(owner, "job")
    job.run("project", "--out", owner.folder / "results", "--check")
    job.run("verify", "--deep", "--trust", owner.owner)
    assert job.verdict() == "qualified"


def test_a_dropped_bundle_event_is_not_taken_for_a_lost_run(owner):
    owner.run("bundle", "a", "--out", "a.zip")
    git(owner, "restore", "evidence")
    record = owner.home / "signed" / owner.log_folder.name
    assert f"remove {record}. The lost events need not be runs" in owner.run("gates", code=3).err
    record.unlink()
    assert owner.run("gates").err == "" and owner.run("verify", "--json").json["notes"] == []
