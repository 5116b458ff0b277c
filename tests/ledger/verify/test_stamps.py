"""What stamps prove against an auditor's roots, and what they do not."""

import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events.bodies.stamps import LogsStamped
from tests.support import team
from tests.support.live import live_plan
from tests.support.services.time_authority import Authority, certify, openssl
from tests.support.stamping import checked, stamp
from tests.support.workspace import Workspace


def restated(workspace, reply=None, **changes):
    """Signs the last stamp again with changes, as a writer with a program of its own could."""
    body = LogsStamped.model_validate(workspace.events("logs.stamped")[-1]["body"])
    with workspace.writer().commit() as commit:
        commit.add(body.changed(**changes, **({"reply": commit.store([reply])} if reply else {})))


def test_it_says_by_when_which_events_existed_and_how_many_are_later(workspace, authority):
    assert checked(workspace, authority.root)[0] == "inconclusive"
    first = stamp(workspace, authority)
    workspace.plan()
    authority.configure(more="accuracy = secs:2\nclock_precision_digits = 3")
    second = stamp(workspace, authority)
    workspace.run("put", workspace.write("later"))
    plan = workspace.events("plan.frozen")[0]["id"][:8]
    word, told = checked(workspace, authority.root)
    assert word == "yes"
    assert told.splitlines() == [
        f"1 event existed by {first['time']}: stamp {first['event'][:8]}, signed by CN=Test TSA",
        f"3 events existed by {second['time']} (give or take 2 s), with revision {plan} of the plan trial: "
        f"stamp {second['event'][:8]}, signed by CN=Test TSA",
        "events that no stamp covers, besides the stamps' own: 1",
    ]


def test_a_root_is_read_as_people_save_it(workspace, authority, tmp_path):
    stamp(workspace, authority)
    pem, other = authority.root.read_text(), Authority(tmp_path / "other", "Other").root.read_text()
    der = x509.load_pem_x509_certificate(pem.encode()).public_bytes(Encoding.DER)
    windows = pem.replace("\n", "\r\n")
    for content in (der, windows.encode("utf-8-sig"), windows.encode("utf-16"), f"# roots\n{other}\n{pem}{pem}"):
        assert checked(workspace, workspace.write(content))[0] == "yes"
    for content in ("", "<html>", pem[:200], (authority.folder / "signer.key").read_text(), der[:-1]):
        with pytest.raises(InputError, match="cannot be read as certificates"):
            checked(workspace, workspace.write(content))
    with pytest.raises(InputError, match="cannot read"):
        checked(workspace, "absent.pem")


def test_a_root_that_the_reply_brings_along_is_not_trusted(workspace, authority, tmp_path):
    with (authority.folder / "chain.pem").open("ab") as chain:
        chain.write(authority.root.read_bytes())
    stamp(workspace, authority)
    assert checked(workspace, authority.root)[0] == "yes"
    word, told = checked(workspace, Authority(tmp_path / "other", "Other").root)
    assert (word, told.endswith("has no root for CN=Test TSA")) == ("no", True)


def test_two_authorities_take_both_roots_unless_a_stamp_is_withdrawn(workspace, authority, tmp_path):
    stamp(workspace, authority)
    with Authority(tmp_path / "other", "Other").serving() as other:
        second = stamp(workspace, other)
    word, told = checked(workspace, authority.root)
    assert word == "inconclusive"
    assert "has no root for CN=Other TSA\n1 event existed" in told
    assert checked(workspace, workspace.write(authority.root.read_text() + other.root.read_text()))[0] == "yes"
    workspace.run("redact", second["reply"], "--reason", "a trial", "--yes")
    word, told = checked(workspace, authority.root)
    assert (word, told.endswith("proves nothing, as its reply was redacted")) == ("yes", True)
    assert checked(workspace, other.root)[0] == "no"
    assert "cannot be" in workspace.refused("redact", second["event"], "--reason", "a trial", "--yes")


def test_a_reply_cannot_be_used_for_later_heads_an_earlier_time_or_another_ledger(workspace, authority, tmp_path):
    made = stamp(workspace, authority)
    later, earlier, another = (
        team.clone(workspace, "later"),
        team.clone(workspace, "earlier"),
        Workspace(tmp_path / "o"),
    )
    for copy in (later, earlier):
        Home(copy.home).path.mkdir()
        Home(copy.home).key_path.write_bytes(Home(workspace.home).key_path.read_bytes())
        Home(copy.home).key_path.chmod(0o600)
    later.plan()
    restated(later, logs=later.run("verify", "--json").json["logs"])
    restated(earlier, at="2020-01-01T00:00:00Z")
    another.run("init")
    stamp(another, authority)
    restated(another, workspace.run("cat", made["reply"]).raw)
    for copy, said in ((later, "of other bytes"), (earlier, "gives the time 2020"), (another, "of other bytes")):
        word, told = checked(copy, authority.root)
        assert (word, said in told) == ("no", True)


@pytest.mark.parametrize("purpose", [ExtendedKeyUsageOID.TIME_STAMPING, ExtendedKeyUsageOID.SERVER_AUTH])
def test_only_a_certificate_for_timestamps_will_do(workspace, authority, purpose):
    """`openssl ts` signs with no other, so `openssl cms` signs the same contents again."""
    reply = workspace.run("cat", stamp(workspace, authority)["reply"]).raw
    signer = certify("Web", authority.key, authority.issuer, authority.issuers_key, x509.ExtendedKeyUsage([purpose]))
    (authority.folder / "web.pem").write_bytes(signer.public_bytes(Encoding.PEM))

    def cms(given, *arguments):
        return openssl("cms", "-binary", *arguments, input=given, cwd=authority.folder, check=True).stdout

    granted = reply[4:9]
    info = cms(reply[9:], "-verify", "-noverify", "-inform", "DER")
    keys = ("-signer", "web.pem", "-inkey", "signer.key", "-certfile", "chain.pem")
    token = cms(info, "-sign", "-nodetach", "-outform", "DER", "-econtent_type", "id-smime-ct-TSTInfo", *keys)
    restated(workspace, b"\x30\x82" + len(granted + token).to_bytes(2) + granted + token)
    word, told = checked(workspace, authority.root)
    is_for_timestamps = purpose == ExtendedKeyUsageOID.TIME_STAMPING
    assert (word, "timeStamping" in told) == (("yes", False) if is_for_timestamps else ("no", True))


def test_a_reply_with_another_time_written_into_it_does_not_hold(workspace, authority):
    made = stamp(workspace, authority)
    at = made["time"][:-2] + ("1Z" if made["time"].endswith("0Z") else "0Z")
    was, forged = ("".join(filter(str.isdigit, each)).encode() for each in (made["time"], at))
    restated(workspace, workspace.run("cat", made["reply"]).raw.replace(was, forged, 1), at=at)
    word, told = checked(workspace, authority.root)
    assert (word, "its signature does not hold" in told) == ("no", True)


def test_the_logs_of_jobs_are_covered_and_a_failure_vouches_for_none(workspace, authority, tmp_path, monkeypatch):
    ci = tmp_path / "ci"
    made = workspace.run("writer", "new", "--json", home=ci).json
    workspace.run("writer", "add", made["key"], "--delegating")
    with monkeypatch.context() as job:
        job.setenv("EVIDENCE_KEY", Home(ci).key_path_of(made["log"]).read_text())
        workspace.run("plan", live_plan(workspace), home=tmp_path / "job")
    real, authority.answer = authority.answer, lambda handler, query: handler.send(b"", 404)
    workspace.refused("stamp", "--tsa", authority.url)
    authority.answer = real
    events = len(workspace.events())
    first = stamp(workspace, authority)
    workspace.run("redact", first["reply"], "--reason", "to see what the next one covers alone", "--yes")
    second = stamp(workspace, authority)
    stamped_logs = [len(json.loads(workspace.run("cat", each["data"]).out)["logs"]) for each in (first, second)]
    assert stamped_logs[0] == stamped_logs[1] + 1
    word, told = checked(workspace, authority.root)
    assert word == "yes"
    assert told.startswith(f"{events + 3} events existed")
    assert "of the plan trial" in told


def test_two_roots_of_one_name_hold_in_either_order_and_an_intermediate_is_called_one(workspace, authority, tmp_path):
    stamp(workspace, authority)
    own, namesake = authority.root.read_text(), Authority(tmp_path / "namesake").root.read_text()
    assert [checked(workspace, workspace.write(both))[0] for both in (own + namesake, namesake + own)] == ["yes", "yes"]
    assert "only intermediate certificates" in checked(workspace, authority.folder / "chain.pem")[1]
