"""`evidence stamp`, against OpenSSL as the authority and as the auditor's tool."""

import json
import socket
import threading
from base64 import b64encode

import pytest

from collectors.pins.origins import time_authority
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from tests.support import team
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.services.time_authority import Authority, openssl
from tests.support.stamping import checked, stamp
from tests.support.workspace import files_under, good_log


def openssl_accepts(workspace, made, root, *ledger):
    data, reply = (workspace.write(workspace.run("cat", made[key], *ledger).raw) for key in ("data", "reply"))
    return openssl("ts", "-verify", "-data", data, "-in", reply, "-CAfile", root, cwd=workspace.folder).returncode == 0


def test_openssl_accepts_a_stamp_from_the_ledger_and_from_a_bundle_and_refuses_a_wrong_root(
    workspace, authority, tmp_path
):
    workspace.plan()
    heads = workspace.run("verify", "--json").json["logs"]
    made = stamp(workspace, authority)
    assert json.loads(workspace.run("cat", made["data"]).out) == {"founder": workspace.owner, "logs": heads}
    assert authority.requests[0].headers["Content-Type"] == "application/timestamp-query"
    workspace.run("bundle", "a", "--out", "a.zip")
    namesake = Authority(tmp_path / "namesake")
    assert team.answers(workspace.run("verify", "a.zip", "--tsa-root", authority.root, "--json"))["stamped"] == "yes"
    workspace.run("verify", "--tsa-root", namesake.root, code=1)
    for ledger in ("evidence", "a.zip"):
        assert openssl_accepts(workspace, made, authority.root, "--ledger", ledger)
        assert not openssl_accepts(workspace, made, namesake.root, "--ledger", ledger)
        assert [checked(workspace, each.root, ledger)[0] for each in (authority, namesake)] == ["yes", "no"]


def test_a_stamp_changes_no_verdict_and_leaves_a_promotion_standing(workspace, authority):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 11})
    workspace.run("promote", "a")
    before = team.projected(workspace)
    told = workspace.run("stamp", "--tsa", authority.url)
    assert "by CN=Test TSA" in told.out
    assert "no stamp can show that the plan trial came before a run" in told.err
    assert team.projected(workspace) == before
    workspace.run("verify", "--deep")


def test_a_login_in_the_address_is_sent_and_neither_kept_nor_repeated(workspace, authority):
    address = authority.url.replace("//", "//ci:hunter2hunter2@") + "?key=hunter2hunter2"
    told = workspace.run("stamp", "--tsa", address)
    assert authority.requests[0].headers["Authorization"] == f"Basic {b64encode(b'ci:hunter2hunter2').decode()}"
    authority.answer = lambda handler, query: handler.send(b"", 401)
    refusal = workspace.refused("stamp", "--tsa", address)
    assert "HTTP 401" in refusal
    assert b"hunter2" not in b"".join([*files_under(workspace.ledger).values(), told.raw, refusal.encode()])


def test_the_ledger_can_be_written_while_the_authority_is_asked(workspace, authority):
    def answer(handler, query):
        workspace.start("put", workspace.write("meanwhile")).communicate(timeout=60)
        handler.send(authority.reply(query))

    authority.answer = answer
    stamp(workspace, authority)
    assert [each["kind"] for each in workspace.events()] == ["ledger.created", "object.stored", "logs.stamped"]
    assert "besides the stamps' own: 1" in checked(workspace, authority.root)[1]


def refusing(authority, handler, query):
    authority.configure(digests="sha512")
    handler.send(authority.reply(query))


def with_another_nonce(authority, handler, query):
    at = query.index(b"\x01\x01\xff", -3) - 1
    handler.send(authority.reply(query[:at] + bytes([query[at] ^ 1]) + query[at + 1 :]))


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (refusing, "grants no timestamp: Message digest algorithm is not supported"),
        (with_another_nonce, "lacks this request's nonce"),
        (lambda tsa, handler, query: handler.send(tsa.reply_to(b"other")), "is a timestamp of other bytes"),
        (
            lambda tsa, handler, query: handler.send(
                tsa.reply(query[:-3].replace(query[:2], bytes([0x30, query[1] - 3]), 1))
            ),
            "lacks its signer's certificate",
        ),
        (lambda tsa, handler, query: handler.send(tsa.reply(query)[:-1]), "is not an RFC 3161 timestamp"),
        (lambda tsa, handler, query: handler.send(b"<html>Log in</html>"), "proxy's login page"),
        (lambda tsa, handler, query: handler.send(b""), "is not an RFC 3161 timestamp"),
        (lambda tsa, handler, query: handler.send(b"", 307, Location=tsa.url), "the address that it redirects to"),
        (lambda tsa, handler, query: handler.send(b"", **{"Content-Length": limits.STAMP_BYTES + 1}), "limit of 1 MiB"),
    ],
)
def test_a_reply_that_is_no_timestamp_of_this_request_writes_nothing(workspace, authority, answer, said):
    authority.answer = lambda handler, query: answer(authority, handler, query)
    assert said in workspace.refused("stamp", "--tsa", authority.url)
    assert len(authority.requests) == 1


def test_an_authority_that_is_silent_or_absent_writes_nothing(workspace, authority, monkeypatch):
    monkeypatch.setattr(time_authority, "TIMEOUTS", Timeouts(attempts=1, silence_s=0.2, whole_s=5))
    given_up = threading.Event()
    authority.answer = lambda handler, query: given_up.wait(30)
    assert "stopped answering" in workspace.refused("stamp", "--tsa", authority.url)
    given_up.set()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot reach" in workspace.refused("stamp", "--tsa", f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize("address", ["127.0.0.1/tsr", "file:///tsr", "http://", "http://127.0.0.1:port"])
def test_what_is_no_address_is_refused(workspace, address):
    assert "--tsa" in workspace.refused("stamp", "--tsa", address)


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS)
def test_an_earlier_release_verifies_a_stamped_ledger_and_does_not_judge_it(workspace, authority, tmp_path, commit):
    earlier = EarlierRelease(tmp_path, commit)
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 11})
    stamp(workspace, authority)
    earlier.run("verify")
    earlier.run("gates", code=3)
