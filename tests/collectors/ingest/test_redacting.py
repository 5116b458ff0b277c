import json
import os
from base64 import b64decode

import pytest

from cli.commands import redact as command
from tests.support.live import live_plan
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.reviews import BLOCKER, review
from tests.support.team import git, join, merge, projected, save
from tests.support.traces import check_traces
from tests.support.workspace import CANDIDATE, STARTED, Workspace, failed_log, files_under, good_log

MARKER = "a-customers-private-words"
NOTE = '{"kind": "x.note", "body": {"text": "%s"}}\n'


def redact(workspace, what, *options):
    return workspace.run("redact", what, "--reason", "a leak", "--yes", *options)


def source(workspace, role, run=0):
    return workspace.candidate()["runs"][run]["sources"][role]["object"]


def holding_the_marker(workspace):
    paths = (path for folder in (workspace.ledger, workspace.home) for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if MARKER.encode() in path.read_bytes()]


@pytest.fixture
def leaked(workspace):
    workspace.plan()
    workspace.collect(log=f"{MARKER}\n{good_log()}", score={"value": 12})
    return workspace


def test_it_shows_what_rests_on_the_bytes_and_does_nothing_unasked(leaked):
    before = files_under(leaked.ledger)
    preview = leaked.run("redact", source(leaked, "log"), "--reason", "x", code=2).err
    assert "resting on it: a (identity, started, good)" in preview
    assert files_under(leaked.ledger) == before


def test_with_an_object_erased_its_passes_go_and_the_ledger_verifies(leaked):
    (leaked.ledger / "tmp" / "uncommitted-leftover").write_text(MARKER)
    digest = source(leaked, "log")
    assert "Git history, other clones and bundles already sent still hold" in redact(leaked, digest[:19]).out
    assert holding_the_marker(leaked) == []
    assert set(leaked.states().values()) == {"missing"}
    assert b'"reason": "a leak"' in projected(leaked)["trial/gates.json"]
    assert f"{digest}: could not be checked: it was redacted" in leaked.run("verify", "--deep").out
    assert "cannot be shown" in leaked.run("explain", "a", "started").out
    assert "redacted already" in redact(leaked, digest).out


def test_the_bytes_cannot_be_brought_back(leaked):
    digest = source(leaked, "log")
    data = leaked.object_path(digest).read_bytes()
    redact(leaked, digest)
    assert "cannot be stored in it again" in leaked.refused("put", leaked.write(data))
    leaked.object_path(digest).write_bytes(data)
    assert leaked.verdict() == "incomplete"
    assert "was redacted" in leaked.refused("cat", digest)
    assert "is still on disk" in leaked.run("verify").out


def test_a_cleaned_copy_upholds_the_facts_that_it_repeats(leaked):
    redact(leaked, source(leaked, "log"), "--replace", leaked.write(good_log()))
    assert (leaked.verdict(), holding_the_marker(leaked)) == ("qualified", [])
    [fact] = leaked.run("explain", "a", "engine.kv_cache_tokens", "--json").json["facts"]
    [redaction] = leaked.candidate()["redactions"]
    assert fact["citations"] == [{"object": redaction["replacement"], "line": 50}]
    leaked.run("verify", "--deep")
    leaked.run("project", "--out", "out")
    check_traces(leaked, leaked.folder / "out")
    leaked.run("bundle", "a", "--out", "a.zip")
    leaked.run("verify", "a.zip", "--deep")
    leaked.run("gates", "--ledger", "a.zip")

    redact(leaked, redaction["replacement"])
    assert leaked.verdict() == "incomplete"


def test_a_fact_that_the_cleaned_copy_changes_passes_nothing(leaked):
    result = redact(leaked, source(leaked, "score"), "--replace", leaked.write({"value": 13}))
    assert "does not repeat score.value" in result.err
    assert leaked.states() == {"identity": "passed", "started": "passed", "good": "missing"}


@pytest.mark.parametrize(
    "failing", [{"log": failed_log()}, {"log": good_log(1), "score": {"value": 1}}, {"log": good_log(1), "score": {}}]
)
@pytest.mark.parametrize("how", ["object", "replaced by a pass", "body", "every body"])
def test_redacting_a_failing_runs_evidence_never_qualifies(leaked, failing, how):
    run = leaked.collect(**failing)
    role, verdict = list(failing)[-1], leaked.verdict()
    events = [event for event in leaked.events() if event["body"].get("run") == run]
    if how in ("object", "replaced by a pass"):
        passing = leaked.write(good_log(5) if role == "log" else {"value": 99})
        redact(leaked, source(leaked, role, 1), *(["--replace", passing] if how != "object" else []))
        assert leaked.verdict() == verdict
    else:
        for event in events if how == "every body" else [each for each in events if each["body"].get("role") == role]:
            redact(leaked, event["id"])
        assert leaked.verdict() == "incomplete"
    assert b'"verdict": "qualified"' not in projected(leaked)["trial/gates.json"]
    leaked.run("verify", "--deep")
    leaked.retract(run)
    assert (leaked.verdict(), bool(leaked.candidate()["redactions"])) == ("qualified", True)


def test_a_body_is_cut_out_of_its_line_and_the_log_goes_on(workspace):
    workspace.run("append", stdin=NOTE % MARKER + NOTE % "kept" * 4200 + NOTE % MARKER)
    for event in [event for event in workspace.events("x.*") if MARKER in str(event["body"])]:
        redact(workspace, event["id"][:12])
    assert holding_the_marker(workspace) == []
    workspace.run("append", stdin=NOTE % "more")
    assert [event["index"] for event in workspace.events("x.*") if event["body"] is None] == [1, 4202]
    workspace.run("verify")


def test_what_the_ledger_cannot_do_without_cannot_be_erased(leaked):
    redact(leaked, source(leaked, "score"))
    for kind in ("ledger.created", "run.started", "bytes.redacted"):
        assert "cannot be erased" in leaked.refused("redact", leaked.events(kind)[0]["id"], "--reason", "x", "--yes")
    assert "no object or event" in leaked.refused("redact", "0" * 20, "--reason", "x", "--yes")


def test_a_body_in_another_writers_last_file_waits_for_that_writer_and_merges_cleanly(workspace):
    operator = join(workspace, "operator")
    operator.run("append", stdin=NOTE % MARKER)
    merge(workspace, operator)
    assert "its own writer's next commit" in redact(workspace, workspace.events("x.*")[0]["id"]).err
    assert (workspace.events("x.*")[0]["body"], len(holding_the_marker(workspace))) == (None, 1)
    operator.run("append", stdin=NOTE % "meanwhile")
    merge(operator, workspace)
    operator.run("append", stdin=NOTE % "afterwards")
    merge(workspace, operator)
    assert holding_the_marker(workspace) == holding_the_marker(operator) == []
    workspace.run("verify")


def test_a_live_runs_pieces_go_with_its_log(workspace):
    workspace.run("run", live_plan(workspace, options=["--log", workspace.write(f"{MARKER}\n{good_log()}")]))
    cleaned = workspace.run("cat", source(workspace, "log")).out.replace(MARKER, "...")
    assert len(holding_the_marker(workspace)) > 1
    redact(workspace, source(workspace, "log"), "--replace", workspace.write(cleaned))
    assert (holding_the_marker(workspace), workspace.verdict()) == ([], "qualified")
    workspace.run("verify", "--deep")


def test_a_cleaned_copy_travels_only_in_its_own_candidates_bundle(leaked):
    leaked.plan(name="other", candidate='model = "b/b"')
    redact(
        leaked,
        leaked.candidate("trial/a")["runs"][0]["sources"]["score"]["object"],
        "--replace",
        leaked.write({"value": 12, "x": 0}),
    )
    assert leaked.run("bundle", "other/a", "--out", "b.zip", "--json").json["objects"] == 1
    leaked.run("verify", "b.zip", "--deep")


def event_of(workspace, kind, role=None):
    return next(each["id"] for each in workspace.events(kind) if each["body"] and each["body"].get("role") == role)


def copy_of_the_log(workspace):
    return [each["replacement"] for each in workspace.candidate()["redactions"] if each["replacement"]][-1]


STEPS = {
    "log": lambda w: [w.log],
    "log replaced": lambda w: [w.log, "--replace", w.write(good_log())],
    "score changed": lambda w: [source(w, "score"), "--replace", w.write({"value": 13})],
    "copy": lambda w: [copy_of_the_log(w)],
    "copy replaced": lambda w: [copy_of_the_log(w), "--replace", w.write(f"shorter\n{good_log()}")],
    "facts": lambda w: [event_of(w, "facts.observed", "log")],
    "copy's facts": lambda w: [event_of(w, "facts.replaced", "log")],
    "end": lambda w: [event_of(w, "run.finished")],
}


@pytest.mark.parametrize(
    "steps",
    [
        ("log replaced", "facts", "copy's facts"),
        ("log replaced", "copy's facts", "facts"),
        ("log replaced", "copy replaced", "copy"),
        ("log", "facts"),
        ("facts", "log"),
        ("score changed", "end"),
        ("end", "log"),
    ],
    ids=", ".join,
)
def test_each_preview_is_what_then_happens_and_each_redaction_stays_in_sight(leaked, steps):
    leaked.log = source(leaked, "log")
    for count, step in enumerate(steps, 1):
        states, verdict, files = leaked.states(), leaked.verdict(), files_under(leaked.ledger)
        arguments = ("redact", *STEPS[step](leaked), "--reason", f"leak number {count}")
        preview = leaked.run(*arguments, code=2).err
        assert files_under(leaked.ledger) == files
        assert [path.name for path in (leaked.ledger / "tmp").iterdir()] == ["lock"]

        done = leaked.run(*arguments, "--yes", "--json").json
        after, now = leaked.states(), leaked.verdict()
        stopped = [name for name, state in states.items() if state == "passed" != after[name]]
        assert done["stopped_passing"] == ({"a": stopped} if stopped else {})
        assert done["verdicts"] == ({"a": {"before": verdict, "after": now}} if now != verdict else {})
        assert f"will stop passing: a ({', '.join(stopped)})" in preview if stopped else "will stop" not in preview
        assert (f"a is {now}, no longer {verdict}" if now != verdict else "no verdict changes") in preview

    leaked.run("report", "--out", "report.html")
    leaked.run("bundle", "a", "--out", "a.zip")
    attested = b64decode(leaked.run("attest", "a").json["payload"]).decode()
    documents = projected(leaked)
    for output in (
        leaked.run("gates", code=3).out,
        leaked.run("gates", "--ledger", "a.zip", "--format", "markdown", code=3).out,
        (leaked.folder / "report.html").read_text(),
        attested,
        documents["trial/gates.json"].decode(),
        documents["trial/packet.json"].decode(),
    ):
        assert [count for count in range(1, len(steps) + 1) if f"leak number {count}" not in output] == []
    leaked.run("verify", "--deep")


def test_a_candidate_with_no_erased_body_shows_only_its_own_redactions(leaked):
    leaked.plan(candidate=CANDIDATE + '[candidates.b]\nmodel = "b/b"')
    redact(leaked, source(leaked, "log"))
    redact(leaked, event_of(leaked, "facts.observed", "log"))
    assert (len(leaked.candidate("a")["redactions"]), leaked.candidate("b")["redactions"]) == (2, [])


@pytest.mark.parametrize("change", [{"candidate": CANDIDATE + "settings.seed = 1"}, {"gates": STARTED}])
def test_an_amendment_takes_no_redaction_out_of_sight(leaked, change):
    leaked.collect(log=failed_log())
    plan = leaked.events("plan.frozen")[0]["body"]["file"]["object"]["blake3"]
    for what in (plan, source(leaked, "score"), leaked.events("facts.observed")[-1]["id"]):
        redact(leaked, what)
    leaked.plan(**change)
    leaked.run("bundle", "a", "--out", "a.zip")
    for ledger in ("evidence", "a.zip"):
        assert leaked.run("gates", "--ledger", ledger, "--json", code=3).out.count("a leak") == 3


def test_the_preview_tells_of_a_promotion_a_failure_and_a_plan_that_will_go(leaked):
    def preview(*arguments):
        return leaked.run("redact", *arguments, "--reason", "x", code=2).err

    leaked.run("promote", "a")
    assert "a is no longer promoted" in preview(source(leaked, "log"), "--replace", leaked.write(good_log()))
    assert "a can no longer be judged" in preview(event_of(leaked, "plan.frozen"))
    leaked.collect(log=failed_log())
    told = preview(leaked.events("facts.observed")[-1]["id"])
    assert "a is incomplete, no longer rejected" in told
    assert "a no longer shows that it failed started" in told
    assert f"stay until they are redacted too: {source(leaked, 'log', 1)[:19]}" in told


def test_nothing_is_erased_if_the_preview_went_stale_while_the_user_thought(leaked, monkeypatch):
    def promoted_meanwhile():
        return leaked.run("promote", "a").code == 0

    monkeypatch.setattr(command, "_asked", promoted_meanwhile)
    assert "changed since the preview" in leaked.run("redact", source(leaked, "log"), "--reason", "x", code=2).err
    assert (leaked.events("bytes.redacted"), leaked.candidate()["promoted"]) == ([], True)


def test_a_cleaned_copy_may_come_through_a_pipe(leaked):
    reading, writing = os.pipe()
    os.write(writing, b'{"value": 12, "x": 0}')
    os.close(writing)
    redact(leaked, source(leaked, "score"), "--replace", f"/dev/fd/{reading}")
    os.close(reading)
    assert leaked.verdict() == "qualified"


@pytest.mark.service
@pytest.mark.parametrize("amended", [False, True])
def test_documents_in_which_a_release_left_a_redaction_out_have_not_drifted(tmp_path, amended):
    earlier, upgraded = EarlierRelease(tmp_path, COMMITS[0]), Workspace(tmp_path)
    earlier.run("init")
    earlier.plan()
    earlier.collect(log=good_log(), score={"value": 12})
    redact(earlier, source(earlier, "log"))
    if amended:
        earlier.plan(candidate=CANDIDATE + "settings.seed = 1")
    else:
        redact(earlier, event_of(earlier, "facts.observed", "log"))
    earlier.run("project", "--out", "out")
    written = json.loads((earlier.folder / "out/trial/gates.json").read_text())
    assert len(upgraded.candidate()["redactions"]) == len(written["candidates"]["a"]["redactions"]) + 1
    upgraded.run("project", "--out", "out", "--check")


def collect_log(workspace, text):
    workspace.run("collect", "a", f"log={workspace.write(text, 'server.log')}")


@pytest.mark.parametrize("tails", [("", "more\n"), ("more\n", "")], ids=["longer", "shorter"])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_stored_copy_of_another_length_goes_with_the_log(workspace, tails, replaced):
    workspace.plan()
    for tail in tails:
        collect_log(workspace, f"{failed_log()}{MARKER}\n{tail}")
    other = workspace.run("put", workspace.write(f"{failed_log()}something else, and longer than the marker\n")).out
    assert len(holding_the_marker(workspace)) == 2
    cleaned = ["--replace", workspace.write(failed_log())] if replaced else []
    done = redact(workspace, source(workspace, "log"), *cleaned, "--json")
    assert (len(done.json["erased"]), done.json["copies_left"], holding_the_marker(workspace)) == (2, [], [])
    assert done.json["erased"][1][:19] in done.err
    assert done.json["erased"][1] not in other
    assert workspace.candidate()["redactions"][0]["erased"] == done.json["erased"]
    assert workspace.verdict() == "rejected"
    workspace.run("verify", "--deep")


@pytest.mark.parametrize("named", [0, 1], ids=["longer", "shorter"])
def test_a_copy_that_is_another_runs_evidence_stays_and_is_listed(workspace, named):
    workspace.plan()
    for tail in ("", "more\n"):
        collect_log(workspace, f"{good_log()}{MARKER}\n{tail}")
    other = source(workspace, "log", 1 - named)
    done = redact(workspace, source(workspace, "log", named))
    assert all(f"`evidence redact {other[:19]} --reason" in told for told in (done.err, done.out))
    assert holding_the_marker(workspace) == [workspace.object_path(other)]
    assert redact(workspace, other[:19], "--json").json["copies_left"] == holding_the_marker(workspace) == []


def test_a_copy_with_other_line_ends_is_listed(workspace):
    workspace.plan()
    text = f"{failed_log()}{MARKER}\n"
    for each in (text, text.replace("\n", "\r\n").encode()):
        collect_log(workspace, each)
    [left] = redact(workspace, source(workspace, "log"), "--json").json["copies_left"]
    assert holding_the_marker(workspace) == [workspace.object_path(left)]


def test_redacting_again_finds_a_longer_copy_that_came_later(workspace):
    workspace.plan()
    collect_log(workspace, f"{failed_log()}{MARKER}\n")
    redact(workspace, source(workspace, "log"))
    collect_log(workspace, f"{failed_log()}{MARKER}\nmore\n")
    assert holding_the_marker(workspace)
    redact(workspace, source(workspace, "log"))
    assert holding_the_marker(workspace) == []


@pytest.mark.service
def test_documents_in_which_a_release_showed_no_redaction_of_a_cited_file_have_not_drifted(tmp_path):
    earlier, upgraded = EarlierRelease(tmp_path, COMMITS[0]), Workspace(tmp_path)
    earlier.run("init")
    earlier.plan()
    earlier.collect(log=good_log(), score={"value": 12})
    finding = BLOCKER | {"references": [f"{earlier.write(MARKER, 'note.txt')}:1"]}
    redact(earlier, review(earlier, finding)["references"][0]["object"])
    earlier.run("project", "--out", "out")
    assert len(upgraded.run("gates", "--json").json["other_redactions"]) == 1
    upgraded.run("project", "--out", "out", "--check")


def test_the_preview_of_an_old_copy_warns_and_agrees_with_gates(leaked):
    other = join(leaked, "other")
    other.collect(log=failed_log())
    merge(leaked, other)
    git(leaked, "restore", "--source", "ORIG_HEAD", "evidence")
    save(leaked)
    warning = leaked.run("gates", code=3).err
    done = redact(leaked, source(leaked, "log"), "--json")
    assert "lacks events" in warning and warning in done.err
    assert (done.json["verdicts"], done.json["stopped_passing"]["a"]) == ({}, ["identity", "started", "good"])
