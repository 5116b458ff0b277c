import gzip
import io
import json
import os
import pty
import shutil
import zipfile
from urllib.parse import quote

import pytest

from cli.commands import redact as command
from collectors.ingest import redacting
from ledger.events.bodies.base import File
from ledger.events.bodies.runs import RunPiece, RunStarted
from ledger.write.erasure import TICKET_ENDING
from tests.support.live import drift_plan, live_plan
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.team import Job, clone, conflict, delegate, follow, join, merge, projected, save
from tests.support.workspace import CANDIDATE, STARTED, failed_log, files_under, good_log

SECRET = 'Zq7/plum "and" quince'
TRACE = "quince"
WORD = "quince-orchard"
"""For where only a name can stand."""


def note(text, kind="x.note"):
    return json.dumps({"kind": kind, "body": {"text": text}}) + "\n"


def redact(workspace, *options, secret=SECRET, code=0):
    result = workspace.run("redact", "--containing", "-", *options, stdin=f"{secret}\n", code=code)
    assert TRACE not in result.out + result.err
    return result


def erase(workspace, *options, **more):
    return redact(workspace, "--reason", "a leak", "--yes", *options, **more)


def traces(workspace):
    paths = (path for folder in (workspace.ledger, workspace.home) for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if TRACE.encode() in path.read_bytes()]


@pytest.fixture
def leaked(workspace):
    workspace.plan()
    workspace.collect(log=f"GET /?q={quote(SECRET)}\n{good_log()}", score={"value": 12, "prompt": SECRET})
    return workspace


def test_listing_needs_no_key_writes_nothing_and_reads_a_bundle(leaked, tmp_path):
    leaked.run("bundle", "a", "--out", "a.zip")
    before, saved = files_under(leaked.ledger), leaked.write(f"\ufeff{SECRET}\r\n")
    for ledger in ("evidence", "a.zip"):
        listed = leaked.run("redact", "--containing", saved, "--list", "--ledger", ledger, code=1, home=tmp_path / "h")
        assert listed.out.startswith("The text is in 2 places:\n  blake3:")
    assert "Nothing in the ledger's folder holds the text." in redact(leaked, "--list", secret="another text").out
    assert files_under(leaked.ledger) == before


def test_it_previews_offers_masking_and_does_nothing_unasked(leaked):
    before = files_under(leaked.ledger)
    preview = redact(leaked, "--reason", "a leak", code=2).err
    assert preview.count("to be erased: blake3:") == 2
    assert "afterwards: a is incomplete, no longer qualified" in preview
    assert "keep passing: a (identity, started, good)" in preview
    assert files_under(leaked.ledger) == before


def test_all_that_holds_it_goes_in_one_commit(leaked):
    leaked.run("append", stdin=note("harmless") + note(SECRET) + note(json.dumps({"inner": SECRET})))
    packed = leaked.run("put", leaked.write(gzip.compress(SECRET.encode() * 9)), "--json").json["objects"]
    wide = leaked.run("put", leaked.write(SECRET.encode("utf-16")), "--json").json["objects"]
    signed = leaked.log_folder.joinpath("checkpoint").read_bytes()
    [stray] = leaked.run("put", leaked.write(f"stray {SECRET}"), "--json").json["objects"]
    leaked.log_folder.joinpath("checkpoint").write_bytes(signed)
    shutil.rmtree(leaked.home / "signed")
    (leaked.ledger / "tmp" / "pull").mkdir()
    (leaked.ledger / "tmp" / "pull" / "copy").write_text(SECRET)

    done = erase(leaked, "--json").json
    assert (len(done["found"]), len(done["tombstones"]), done["remaining"]) == (8, 7, [])
    assert [each for each in (*packed, *wide, stray) if leaked.object_path(each).exists()] == []
    assert (traces(leaked), leaked.verdict()) == ([], "incomplete")
    assert [event["body"] for event in leaked.events("x.note")] == [{"text": "harmless"}, None, None]
    assert len({event["time"] for event in leaked.events("bytes.redacted")}) == 1
    leaked.run("verify", "--deep")
    assert erase(leaked).out == "Nothing in the ledger's folder holds the text.\n"
    assert len(leaked.events("bytes.redacted")) == 7


def test_masked_copies_keep_the_passes_and_every_other_byte(leaked):
    sources = leaked.candidate()["runs"][0]["sources"]
    done = erase(leaked, "--mask", "--json").json
    assert (leaked.verdict(), traces(leaked), done["verdicts"]) == ("qualified", [], {})
    assert leaked.run("cat", done["masked"][sources["log"]["object"]]).out == f"GET /?q=[masked]\n{good_log()}"
    leaked.run("verify", "--deep")
    erase(leaked, "--mask", secret="GET /?q=")
    assert leaked.verdict() == "qualified"
    leaked.run("bundle", "a", "--out", "a.zip")
    leaked.run("verify", "a.zip", "--deep")


@pytest.mark.service
def test_the_first_release_verifies_the_result(leaked, tmp_path):
    leaked.run("append", stdin=note(SECRET))
    erase(leaked, "--mask")
    assert "redacted: 2" in EarlierRelease(tmp_path, COMMITS[0]).run("verify").out


def test_a_packed_file_gets_no_masked_copy_and_one_that_cannot_be_unpacked_is_told(workspace):
    packed = gzip.compress(SECRET.encode(), compresslevel=0)
    workspace.run("put", workspace.write(packed), workspace.write(gzip.compress(b"text" * 99)[:-9], "cut.gz"))
    done = erase(workspace, "--mask", "--json", code=3).json
    assert (len(done["erased"]), done["masked"], traces(workspace)) == (1, {}, [])
    assert "(cut.gz): it cannot be unpacked" in redact(workspace, "--list", code=3).out


def test_a_queued_jobs_ticket_is_kept_and_is_not_taken_for_clean(workspace):
    (ticket := workspace.ledger / "tmp" / f"run{TICKET_ENDING}").write_text("sealed")
    assert "Not searched in full: tmp/run.ticket: it holds a queued job's plan" in erase(workspace, code=3).out
    assert ticket.read_text() == "sealed"
    ticket.write_text("")
    erase(workspace)


def test_a_mask_that_makes_a_result_unreadable_upholds_nothing(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12, "account": 4417123456789})
    erase(workspace, "--mask", secret="4417123456789")
    assert workspace.states()["good"] == "missing"
    workspace.run("verify", "--deep")


@pytest.mark.parametrize("options", [(), ("--mask",)])
@pytest.mark.parametrize(
    ("secret", "log", "score", "name", "verdict"),
    [
        (WORD, f"{WORD}\n{failed_log()}", {}, None, "rejected"),
        ("ValueError", failed_log(), {}, None, "rejected"),
        (WORD, good_log(1), {"prompt": WORD}, None, "rejected"),
        (WORD, good_log(1), {"model": WORD}, None, "incomplete"),
        (WORD, good_log(1), {}, WORD, "incomplete"),
    ],
    ids=["the log", "the failure itself", "a result", "a fact", "a file's name"],
)
def test_redacting_what_a_failing_run_holds_never_qualifies(workspace, secret, log, score, name, verdict, options):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    files = f"log={workspace.write(log)}", f"score={workspace.write({'value': 1, **score}, name)}"
    run = workspace.run("collect", "a", *files, "--json").json["run"]
    assert erase(workspace, *options, "--json", secret=secret).json["tombstones"]
    assert workspace.verdict() == verdict
    assert not any(secret.encode() in data for data in files_under(workspace.ledger).values())
    workspace.run("verify", "--deep")
    workspace.retract(run)
    assert workspace.verdict() == "qualified"


def test_a_redaction_that_would_qualify_someone_is_refused(workspace, monkeypatch):
    """No known redaction does. The stand-in is a judge that forgets a run whose facts were erased."""
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.collect(log=good_log(1), score={"value": 1, "model": WORD})
    real = redacting.rehearsed

    def forgetful(commit, target, *rest):
        first = next(iter(target.history.runs.values()))
        events = [first.entry.revision.event, *first.events()]
        return real(commit, target, *rest)._replace(after=type(target.history)(events, target.history.state))

    monkeypatch.setattr(redacting, "rehearsed", forgetful)
    assert "that would qualify a" in erase(workspace, secret=WORD, code=2).err
    assert workspace.events("bytes.redacted") == []


def test_names_and_reasons_that_hold_it_are_neither_printed_nor_recorded(workspace):
    plan = f'name = "p"\n[candidates.{WORD}]\n{CANDIDATE}\n[gates.up]\nrequire = ["engine.outcome == \'ready\'"]'
    workspace.run("plan", workspace.write(plan))
    workspace.run("collect", WORD, "log=" + workspace.write(f"{WORD}\n{good_log()}", f"{WORD}.log"))
    result = redact(workspace, "--reason", f"{WORD} leaked", "--yes", "--mask", "--json", secret=WORD)
    assert "[masked] can no longer be judged" in result.err
    assert {event["body"]["reason"] for event in workspace.events("bytes.redacted")} == {"[masked] leaked"}
    assert traces(workspace) == []
    workspace.run("verify")


@pytest.mark.parametrize(
    "arguments",
    [
        ("--containing", WORD),
        ("--containing", "-", WORD),
        ("--containing", "-", "plum", WORD),
        ("--containing", "-", "--replace", WORD),
        ("--list", WORD),
    ],
)
def test_a_secret_that_was_typed_as_an_argument_is_not_repeated(workspace, arguments):
    assert TRACE not in workspace.refused("redact", *arguments, "--reason", "x", stdin=WORD)


def test_a_word_of_the_tombstones_own_is_refused(leaked):
    assert "would hold the text too" in erase(leaked, secret='"salt":"', code=2).err


def test_what_cannot_be_erased_is_named_and_is_no_success(leaked):
    join(leaked, WORD)
    leaked.run("append", stdin=note("", f"x.{WORD}") + note(WORD))
    [other] = leaked.run("put", leaked.write("text"), "--json").json["objects"]
    leaked.run("redact", other, "--reason", f"about {WORD}", "--yes")
    (leaked.ledger / f"{WORD}.orig").write_text("only its name")
    (leaked.log_folder / "copy.orig").write_text(WORD)
    result = erase(leaked, secret=WORD, code=1)
    assert result.err.count("cannot be erased: ") == 5
    assert result.out.startswith("Erased, and recorded as 1 redaction.\nThe text is still in 5 places:\n")
    for words in ("writer.added", "bytes.redacted", "x.[masked] event", "[masked].orig: it is no", "copy.orig: it"):
        assert words in result.out
    leaked.run("verify")


def test_only_an_approver_may_erase(leaked):
    operator = join(leaked, "bench")
    assert "only an approver may redact" in erase(operator, code=2).err
    redact(operator, "--list", code=1)


def test_a_job_under_an_approvers_key_erases_it_from_another_jobs_log_in_its_first_commit(leaked):
    secret = delegate(leaked, role="approver")
    first = Job(leaked, "first", secret)
    first.run("append", stdin=note(SECRET))
    second = Job(first, "second", secret)
    assert "afterwards: no verdict changes" in erase(second, "--mask").err
    assert (traces(second), second.verdict()) == ([], "qualified")
    second.run("verify", "--deep", "--trust", leaked.owner)


def test_a_writer_who_went_on_meanwhile_merges_by_the_way_out_of_a_conflict(workspace):
    other = join(workspace, "bench")
    other.run("append", stdin=note(SECRET))
    merge(workspace, other)
    erase(workspace)
    other.run("append", stdin=note("later"))
    save(workspace)
    save(other)
    conflict(other, "pull", "--no-rebase", "--no-edit", workspace.folder, "main")
    assert follow(other, other.run("log", code=1).err).code == 0
    assert ([event["body"] for event in other.events("x.note")], traces(other)) == ([None, {"text": "later"}], [])


@pytest.mark.parametrize("log", ["open", "closed", "unlisted", "ahead of its checkpoint"])
def test_a_body_in_another_writers_log_is_cut_at_once_and_its_failure_still_counts(workspace, log):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    unlisted = clone(workspace, "before")
    other = join(workspace, "bench")
    checkpoint = f"logs/{other.origin}/checkpoint"
    earlier = (other.ledger / checkpoint).read_bytes()
    other.collect(log=good_log(1), score={"value": 1, "model": WORD})
    merge(workspace, other)
    if log == "closed":
        workspace.run("writer", "revoke", "bench", "--at", 1, "--reason", "lost")
    elif log == "unlisted":
        shutil.copy(unlisted.segment, workspace.segment)
        shutil.copy(unlisted.log_folder / "checkpoint", workspace.log_folder)
        shutil.rmtree(workspace.home / "signed")
        shutil.rmtree(workspace.folder / ".git")
    elif log != "open":
        (workspace.ledger / checkpoint).write_bytes(earlier)
    erase(workspace, secret=WORD)
    assert traces(workspace) == []
    if log == "unlisted":
        assert b'"reason": "a leak"' in projected(workspace)["trial/gates.json"]
        workspace.run("writer", "add", other.key)
    shutil.copy(other.ledger / checkpoint, workspace.ledger / checkpoint)
    workspace.run("verify")
    assert workspace.verdict() == "incomplete"


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("segment", ["000000000000.events", "000000004096.events"])
def test_a_torn_write_past_a_checkpoint_goes_without_a_tombstone(workspace, own, segment):
    other = join(workspace, "bench")
    before = files_under(workspace.ledger)
    with (workspace.log_folder if own else workspace.ledger / "logs" / other.origin).joinpath(segment).open("a") as end:
        end.write('{"body":"0"}\t{"text":' + json.dumps(SECRET))
    assert "which was never committed" in erase(workspace).err
    assert (files_under(workspace.ledger), traces(workspace)) == (before, [])


def test_an_object_that_a_merge_brought_back_or_that_is_damaged_goes_too(leaked):
    log, score = (leaked.object_path(each["object"]) for each in leaked.candidate()["runs"][0]["sources"].values())
    data = log.read_bytes()
    leaked.run("redact", log.parent.name + log.name, "--reason", "a leak", "--yes")
    log.write_bytes(data)
    score.write_text(f"damaged {SECRET}")
    assert erase(leaked, "--mask", "--json").json["masked"] == {}
    assert (traces(leaked), leaked.verdict()) == ([], "incomplete")
    leaked.run("verify")


def test_a_live_runs_pieces_go_with_its_log_and_its_passes_stay(workspace):
    workspace.run("run", live_plan(workspace, options=["--log", workspace.write(f"{SECRET}\n{good_log()}")]))
    assert len(traces(workspace)) > 1
    assert len(erase(workspace, "--mask", "--json").json["tombstones"]) == 1
    assert (traces(workspace), workspace.verdict()) == ([], "qualified")
    workspace.run("verify", "--deep")


def test_it_is_found_across_the_pieces_of_a_run_that_was_killed(workspace):
    workspace.plan()
    candidate, [plan] = workspace.candidate()["id"], workspace.events("plan.frozen")
    with workspace.writer().commit() as commit:
        run = commit.add(RunStarted(candidate=candidate, plan=plan["id"], mode="launched"))
        for part in ("first\n", f"a {SECRET[:4]}", SECRET[4:9], f"{SECRET[9:]} b"):
            file = File(name="server.log", object=commit.store([part.encode()]))
            commit.add(RunPiece(candidate=candidate, run=run, role="log", file=file))
    assert redact(workspace, "--list", code=1).out.count("(server.log)") == 3
    assert "is unfinished" in erase(workspace, code=2).err
    workspace.retract(run)
    assert "other pieces" in erase(workspace, "--mask").err
    assert traces(workspace) == []
    workspace.run("verify", "--deep")


def test_a_drift_record_that_may_hold_it_as_tokens_is_no_success(workspace):
    cases = workspace.write(json.dumps({"prompt": f"Say {WORD}"}) + "\n", "cases.jsonl")
    probe = f'[probes.outputs]\nkind = "drift"\ncases_file = "{cases}"\ntokens = 4\nprompts = 1\nkeep_text = true'
    workspace.run("run", drift_plan(workspace, STARTED + probe))
    assert "may hold the same text" in erase(workspace, secret=WORD, code=3).out


def test_nothing_is_erased_if_it_leaked_again_while_the_user_thought(leaked, monkeypatch):
    monkeypatch.setattr(command, "_asked", lambda: bool(leaked.run("append", stdin=note(SECRET))))
    assert "changed since the preview" in redact(leaked, "--reason", "a leak", code=2).err
    assert leaked.events("bytes.redacted") == []


def test_on_a_terminal_it_is_typed_unseen_and_then_agreed_to(leaked):
    ours, theirs = pty.openpty()
    arguments = ("redact", "--containing", "-", "--reason", "a leak")
    process = leaked.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    shown = b""
    for prompt, answer in ((b"look for: ", SECRET), (b"for good? ", "y"), (b"change it.", None)):
        while prompt not in shown:
            shown += os.read(ours, 4096)
        if answer:
            os.write(ours, f"{answer}\n".encode())
    assert (process.wait(), TRACE.encode() in shown, traces(leaked)) == (0, False, [])
    os.close(ours)
    os.close(theirs)


def test_a_zip_behind_other_bytes_is_searched_and_parallel_zstd_is_not_called_clean(workspace):
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes", f"{SECRET}\n" * 50)
    workspace.run("put", workspace.write(b"\x50\x2a\x4d\x18" + bytes(40)))
    workspace.run("redact", "--containing", "-", "--list", stdin=SECRET, code=3)
    workspace.run("put", workspace.write(b"#!/usr/bin/env python3\n" + zipped.getvalue()))
    workspace.run("redact", "--containing", "-", "--list", stdin=SECRET, code=1)


def test_a_redacted_plan_does_not_keep_the_deep_check_inconclusive_for_good(workspace):
    workspace.plan(candidate=f'{CANDIDATE}env.MY_THING = "{WORD}"\n')
    workspace.collect(log=good_log())
    redact(workspace, "--reason", "a leak", "--yes", secret=WORD)
    assert "its plan was redacted" in workspace.run("verify", "--deep").out
    workspace.run("gates", code=3)
