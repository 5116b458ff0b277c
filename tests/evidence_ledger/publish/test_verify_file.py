"""`verify FILE --ledger L`: a report or an attestation follows from the ledger, and is still true of it."""

import base64
import json
import re
import shutil
import subprocess
import tomllib

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.actions import jobs
from ledger.events.bodies.runs import RunStarted
from ledger.schemas import dsse
from ledger.tlog.note import VerifierKey
from tests.support import baselines
from tests.support.handover import TWO, audit, copied, holding, listed_secret, qualify
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.reviews import BLOCKER, review
from tests.support.shared_data import REPOSITORY
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, Workspace, failed_log, good_log

FILES = ("report.html", "a.json")


def publish(workspace, *candidates):
    workspace.run("report", *candidates, "--out", "report.html")
    workspace.run("attest", "a", "--out", "a.json")


@pytest.fixture
def published(workspace):
    """`a` is qualified and `b` rejected. The report and the attestation are of `a`."""
    workspace.plan(candidate=TWO)
    qualify(workspace)
    workspace.collect(candidate="b", log=failed_log(1), score={"value": 3, "model": "a word of b's"})
    publish(workspace, "a")
    return workspace


def said(workspace, file, *options, code):
    found, details = audit(workspace, file, *options, code=code)
    return found["follows"], found["current"], details


def statement_in(workspace, name="a.json"):
    return json.loads(base64.b64decode(json.loads((workspace.folder / name).read_text())["payload"]))


def signed(workspace, statement, key=None, private=None):
    """By default with the owner's key: a writer who says what the ledger does not."""
    with workspace.writer().signing() as (own, own_private):
        payload = json.dumps(statement).encode()
        envelope = dsse.envelope("application/vnd.in-toto+json", payload, str(key or own), private or own_private)
    return workspace.write(envelope)


@pytest.mark.parametrize("file", FILES)
def test_a_file_made_just_before_bundle_checks_against_the_ledger_and_each_bundle(published, file):
    with holding(published, listed_secret(published, "ci", "--delegating")):
        qualify(published, 2)
    publish(published, "a")
    published.run("bundle", "a", "--out", "a.zip")
    published.run("bundle", "a", "b", "--out", "both.zip")
    for ledger in ("evidence", "a.zip", "both.zip"):
        assert said(published, file, "--ledger", ledger, "--deep", code=0)[:2] == ("yes", "yes")
    shown = published.run("verify", file).out
    assert shown.count(" yes ") == 6 + (file == "a.json") and "it leaves out 1 other candidate, with 1 run" in shown


def test_a_report_from_a_bundle_checks_against_it_and_against_the_ledger(published):
    published.run("bundle", "a", "--out", "a.zip")
    published.run("report", "--ledger", "a.zip", "--out", "report.html")
    for ledger in ("evidence", "a.zip"):
        assert said(published, "report.html", "--ledger", ledger, code=0)[:2] == ("yes", "yes")


def test_a_bundle_gives_a_reports_pins_and_other_candidates_words_do_not_enter_it(workspace):
    (workspace.folder / "model").mkdir()
    workspace.write("{}", "model/config.json")
    workspace.write("weights", "model/model.safetensors")
    workspace.plan(candidate=f'pins = ["./model"]\n{TWO}')
    workspace.run("pin", "./model")
    workspace.collect(log=re.sub("(KV cache size: .*)", r"\1 zebra", good_log()), score={"value": 12})
    workspace.plan(name="apart", candidate=CANDIDATE + 'settings.words = "zebra"')
    workspace.run("report", "trial/a", "--out", "report.html")
    assert workspace.events("source.pinned")[0]["id"] in (workspace.folder / "report.html").read_text()
    workspace.run("bundle", "trial/a", "--out", "a.zip")
    assert said(workspace, "report.html", "--ledger", "a.zip", code=0)[0] == "yes"

    workspace.write("other weights", "model/model.safetensors")
    workspace.run("pin", "./model")
    workspace.run("bundle", "trial/a", "--out", "later.zip")
    assert "may lack a pin" in said(workspace, "report.html", "--ledger", "later.zip", code=3)[2]
    assert said(workspace, "report.html", code=0)[0] == "yes"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('class="verdict rejected"', 'class="verdict qualified"'),
        ("</b> rejected", "</b> qualified"),
        (">12<", ">13<"),
        ("JSON.parse(", "JSON.parse( "),
        ("<style>", "<style>.rejected{display:none}"),
        ("</html>", "</html><p>All passed</p>"),
        ('">b</a></h3>', '">c</a></h3>'),
        ("<article", "<div"),
        ("<td>owner</td><td>", "<td>owner</td><td>1"),
        ("<td>owner</td><td>", "<td>owner</td><td>x"),
        ("<title>trial: evidence report", "<title>"),
    ],
)
def test_any_edit_of_a_report_is_a_no(published, old, new):
    published.run("report", "--out", "report.html")
    page = (published.folder / "report.html").read_text()
    assert old in page
    assert said(published, published.write(page.replace(old, new), "edited.html"), code=1)[0] == "no"


def test_a_page_with_a_bundle_appended_is_checked_as_a_page(published):
    published.run("bundle", "a", "--out", "a.zip")
    page, bundle = ((published.folder / name).read_bytes() for name in ("report.html", "a.zip"))
    assert said(published, published.write(page.replace(b">12<", b">13<") + bundle, "both.html"), code=1)[0] == "no"


@pytest.mark.parametrize("file", FILES)
def test_a_file_as_mail_and_windows_pass_it_on(published, file):
    text = (published.folder / file).read_text()
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), (text + "\r\n").encode("utf-16"), text.strip()):
        assert said(published, published.write(saved), code=0)[:2] == ("yes", "yes")
    assert "cut off" in said(published, published.write(text[: len(text) // 2]), code=1)[2]


def test_a_file_that_a_program_rewrote_names_the_cause(published):
    page = (published.folder / "report.html").read_text()
    assert "no longer UTF-8" in said(published, published.write(page.encode("cp1252", "replace")), code=1)[2]
    assert "a browser" in said(published, published.write(page.replace("<!doctype", "<!DOCTYPE")), code=1)[2]
    indented = json.dumps(json.loads((published.folder / "a.json").read_text()), indent=4)
    assert said(published, published.write(indented), code=0)[0] == "yes"
    assert "a report or an attestation" in published.refused("verify", published.write("<html></html>", "other.html"))


@pytest.mark.parametrize("file", FILES)
def test_a_file_is_current_until_a_verdict_that_it_shows_changes(published, file):
    qualify(published, 2)
    published.collect(candidate="b", log=failed_log(3))
    assert "later events about its candidates: 4" in said(published, file, code=0)[2]
    failure = published.collect(log=failed_log(4))
    published.run("bundle", "a", "--out", "a.zip")
    for ledger in ("evidence", "a.zip"):
        follows, current, details = said(published, file, "--ledger", ledger, code=1)
        assert (follows, current) == ("yes", "no") and "a is now rejected, not qualified" in details
    published.retract(failure)
    assert "has been retracted since: a mistake" in said(published, file, code=0)[2]
    published.plan(candidate=CANDIDATE + "settings.seed = 7")
    assert "now has another recipe" in said(published, file, code=1)[2]


@pytest.mark.parametrize("file", FILES)
def test_a_failure_in_a_later_jobs_log_outdates_a_file(published, file):
    secret = listed_secret(published, "ci", "--delegating")
    with holding(published, secret):
        published.collect(log=failed_log(4))
    assert said(published, file, code=1)[:2] == ("yes", "no")


def test_a_baselines_verdict_is_one_that_a_report_shows(workspace):
    baselines.freeze(workspace, runs=1)
    baselines.measure(workspace, "old", 100)
    baselines.measure(workspace, "new", 200)
    workspace.run("report", "new", "--out", "report.html")
    workspace.run("bundle", "new", "--out", "new.zip")
    assert said(workspace, "report.html", "--ledger", "new.zip", code=0)[:2] == ("yes", "yes")
    workspace.collect(candidate="old", log=failed_log(1))
    assert re.search(r"upgrade/old \(\w+\) is now rejected, not qualified", said(workspace, "report.html", code=1)[2])


@pytest.mark.parametrize("cause", ["more runs", "a review"])
def test_a_report_is_outdated_when_another_candidate_becomes_the_best(workspace, cause):
    baselines.freeze(workspace, runs=1, require="perf.latency_ms <= 999", top='objective.minimize = "perf.latency_ms"')
    baselines.measure(workspace, "old", 100)
    baselines.measure(workspace, "new", 90)
    workspace.run("report", "--out", "report.html")
    baselines.measure(workspace, "new", 95)
    assert said(workspace, "report.html", code=0)[:2] == ("yes", "yes")
    if cause == "a review":
        review(workspace, BLOCKER, candidates=["new"])
    else:
        baselines.measure(workspace, "new", 120, 130)
    follows, current, details = said(workspace, "report.html", code=1)
    assert (follows, current) == ("yes", "no")
    assert "the best of its candidates of upgrade is now old, not new" in details


def rank(workspace, *names):
    plan = {"runs": 1, "require": "perf.latency_ms <= 999", "top": 'objective.minimize = "perf.latency_ms"'}
    baselines.freeze(workspace, candidates="".join(map(baselines.candidate, names)), **plan)


def test_a_report_of_a_whole_plan_is_outdated_by_a_better_candidate_that_is_added(workspace):
    def against_a_bundle(*names, code):
        workspace.run("bundle", *names, "--out", "some.zip")
        return said(workspace, "whole.html", "--ledger", "some.zip", code=code)[1:]

    rank(workspace, "a", "b")
    workspace.run("report", "--out", "empty.html")
    baselines.measure(workspace, "a", 100)
    workspace.run("report", "--out", "whole.html")
    workspace.run("report", "a", "--out", "some.html")
    rank(workspace, "a", "b", "c")
    assert "added since, and not in it: upgrade/c" in against_a_bundle("a", "b", code=0)[1]
    baselines.measure(workspace, "c", 110)
    assert said(workspace, "whole.html", code=0)[:2] == ("yes", "yes")
    baselines.measure(workspace, "c", 50, 60)
    better = "c has been added to upgrade since, and is better than"
    follows, current, details = said(workspace, "whole.html", code=1)
    assert (follows, current) == ("yes", "no") and f"{better} a" in details
    assert f"{better} any that it shows" in said(workspace, "empty.html", code=1)[2]
    assert said(workspace, "some.html", code=0)[:2] == ("yes", "yes")
    assert against_a_bundle("a", "b", "c", code=1)[0] == "no"
    current, details = against_a_bundle("a", "b", code=3)
    assert current == "inconclusive" and "upgrade/c (3 runs)" in details


def test_a_report_with_none_to_choose_is_outdated_when_there_is_one(workspace):
    rank(workspace, "a")
    baselines.measure(workspace, "a", 100)
    review(workspace, BLOCKER, candidates=["a"])
    workspace.run("report", "--out", "report.html")
    review(workspace, candidates=["a"], supersedes=workspace.events("review.recorded")[0]["id"])
    assert "is now a, not none" in said(workspace, "report.html", code=1)[2]


def test_a_report_checks_before_and_after_a_fork_is_closed(published, tmp_path):
    secret, twin = listed_secret(published, "bench"), Workspace(tmp_path / "twin")
    shutil.copytree(published.ledger, twin.ledger)
    for copy, start in ((published, 2), (twin, 3)):
        with holding(copy, secret):
            qualify(copy, start)
    published.run("report", "--out", "before.html")
    published.run("pull", twin.ledger, code=1)
    published.run("report", "--out", "during.html")
    published.run("writer", "revoke", "bench", "--reason", "it forked")
    published.run("report", "--out", "after.html")
    found = [said(published, f"{name}.html", code=None)[0] for name in ("before", "during", "after")]
    assert found == ["yes", "inconclusive", "yes"]


def test_a_recovery_leaves_a_report_true_and_the_lost_keys_signature_in_doubt(published, tmp_path):
    made = published.run("writer", "new", "--json", home=tmp_path / "safe").json
    published.run("owner", "add-recovery", made["key"])
    publish(published, "a")
    published.run("owner", "recover", home=tmp_path / "safe")
    assert said(published, "report.html", code=0)[:2] == ("yes", "yes")
    assert audit(published, "a.json", code=3)[0]["signed"] == "inconclusive"


def test_a_copy_that_is_known_to_be_old_settles_nothing_as_current(published):
    old = copied(published, "old")
    published.collect(log=failed_log(4))
    found = published.run("verify", "report.html", "--ledger", old, "--json", code=3).json
    assert (found["follows"]["answer"], found["current"]["answer"]) == ("yes", "inconclusive")


def test_an_attestation_is_outdated_when_passed_becomes_warned(workspace):
    workspace.plan(STARTED + GOOD_SCORE + "advisory = true\n")
    qualify(workspace)
    publish(workspace)
    workspace.collect(log=good_log(1), score={"value": 1})
    assert "its result is now WARNED, not PASSED" in said(workspace, "a.json", code=1)[2]
    assert "the gate good of a is now failed, not passed" in said(workspace, "report.html", code=0)[2]


@pytest.mark.parametrize("file", FILES)
def test_a_ledger_or_bundle_that_cannot_have_given_the_file(published, file, tmp_path):
    published.run("bundle", "b", "--out", "b.zip")
    follows, _, details = said(published, file, "--ledger", "b.zip", code=3)
    assert follows == "inconclusive" and "does not hold" in details

    published.run("bundle", "a", "--out", "a.zip")
    old = copied(published, "old")
    qualify(published, 2)
    publish(published, "a")
    assert "came after this bundle" in said(published, file, "--ledger", "a.zip", code=3)[2]
    assert "events that this ledger lacks" in said(published, file, "--ledger", old, code=1)[2]

    other = Workspace(tmp_path / "other")
    other.run("init")
    assert "another ledger" in said(other, published.folder / file, code=1)[2]
    published.segment.write_bytes(published.segment.read_bytes().replace(b'"value":12', b'"value":13'))
    assert said(published, file, code=1)[:2] == ("inconclusive", "inconclusive")


def test_a_later_redaction_is_no_false_no_and_another_candidates_hides_no_edit(published):
    def redact(candidate):
        [run] = published.candidate(candidate)["runs"]
        published.run("redact", run["sources"]["log"]["object"], "--reason", "a secret", "--yes")

    redact("b")
    page = (published.folder / "report.html").read_text()
    assert said(published, "report.html", code=0)[0] == "yes"
    assert said(published, published.write(page.replace(">12<", ">13<")), code=1)[0] == "no"
    redact("a")
    assert said(published, "report.html", code=1)[:2] == ("inconclusive", "no")
    assert said(published, "a.json", code=1)[:2] == ("yes", "no")
    published.run("redact", published.events("facts.observed")[0]["id"], "--reason", "a secret", "--yes")
    assert said(published, "a.json", code=1)[:2] == ("inconclusive", "no")


def test_a_listed_writer_cannot_sign_what_the_ledger_does_not_give(published):
    published.run("attest", "b", "--out", "b.json")
    for change in (
        lambda stated: stated["predicate"].update(result="PASSED"),
        lambda stated: stated["predicate"]["evidenceLedger"]["candidate"].update(verdict="qualified"),
        lambda stated: stated["subject"][0]["digest"].update(sha256="0" * 64),
        lambda stated: stated["subject"].append({"name": "trial/a", "digest": {"sha256": "0" * 64}}),
    ):
        change(statement := statement_in(published, "b.json"))
        found, _ = audit(published, signed(published, statement), code=1)
        assert (found["signed"], found["follows"]) == ("yes", "no")
        del statement["predicate"]["evidenceLedger"]["versions"]  # as if an earlier release had written it
        assert audit(published, signed(published, statement), code=1)[0]["follows"] == "no"


def test_the_signature_must_be_a_listed_keys_within_its_role(published):
    envelope, stranger = json.loads((published.folder / "a.json").read_text()), Ed25519PrivateKey.generate()
    respaced = base64.b64encode(b" " + base64.b64decode(envelope["payload"])).decode()
    with published.writer().commit() as commit:
        start = RunStarted(
            candidate=published.candidate("b")["id"], plan=published.events("plan.frozen")[0]["id"], mode="launched"
        )
        [job] = jobs.submit(commit, [start])
    publish(published, "a")
    statement, origin = statement_in(published), published.owner.partition("+")[0]
    for file, cause in {
        published.write(envelope | {"payload": respaced}): "signature of the owner is wrong",
        published.write(envelope | {"signatures": []}): "no key that this ledger lists",
        signed(published, statement, private=stranger): "signature of the owner is wrong",
        signed(published, statement, VerifierKey.of(origin, stranger), stranger): "no key that this ledger lists",
        signed(published, statement, job.key, job.private): "a job of the owner, and that key may not attest",
    }.items():
        found, details = audit(published, file, code=1)
        assert (found["signed"], found["follows"]) == ("no", "yes") and cause in details


@pytest.mark.parametrize("options", [(), ("--delegating",)])
def test_a_revoked_keys_attestation_passes_no_longer(published, options):
    secret = listed_secret(published, "bench-2", *options)
    with holding(published, secret):
        assert "signed by bench-2" in published.run("attest", "a", "--out", "before.json").out
        with published.writer().signing() as (key, private):
            pass
    assert "by bench-2, as operator" in audit(published, "before.json")[1]
    published.run("writer", "revoke", "bench-2", "--reason", "stolen")
    found, details = audit(published, "before.json", code=3)
    assert (found["signed"], found["follows"]) == ("inconclusive", "yes") and "has been revoked" in details
    publish(published, "a")
    assert (
        "after that log was closed"
        in audit(published, signed(published, statement_in(published), key, private), code=1)[1]
    )


def test_an_attestation_outlasts_its_owners_handover(published):
    published.run("owner", "rotate")
    for file in FILES:
        assert said(published, file, code=0)[:2] == ("yes", "yes")


def test_openssl_checks_an_attestation_under_the_pem_that_attest_points_to(published):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    advice = published.run("attest", "a", "--out", "a.json").out
    published.write(published.run(*advice.split("PEM: evidence ")[1].split()).out, "key.pem")
    envelope = json.loads((published.folder / "a.json").read_text())
    published.write(base64.b64decode(envelope["signatures"][0]["sig"]), "signature")
    payload = base64.b64decode(envelope["payload"])
    command = "openssl pkeyutl -verify -pubin -inkey key.pem -rawin -in message -sigfile signature"
    for body, code in ((payload, 0), (payload.replace(b"PASSED", b"FAILED"), 1)):
        published.write(b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(body), body), "message")
        assert subprocess.run(command.split(), cwd=published.folder, capture_output=True).returncode == code


def test_a_report_names_this_release_and_anothers_is_not_built_again(published):
    """Raise the version in page.html with the package's, or the next release would call this one's reports edited."""
    page = (published.folder / "report.html").read_text()
    release = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert re.findall('content="evidence-ledger (.*?)"', page) == [release]
    later = published.write(page.replace(f"evidence-ledger {release}", "evidence-ledger 99.0"))
    assert "release 99.0 made it" in said(published, later, code=3)[2]


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS)
def test_the_files_of_an_earlier_release(tmp_path, commit):
    earlier, upgraded = EarlierRelease(tmp_path, commit), Workspace(tmp_path)
    earlier.run("init")
    earlier.plan(candidate=TWO)
    qualify(earlier)
    earlier.collect(candidate="b", log=failed_log(1))
    publish(earlier)
    assert said(upgraded, "a.json", code=0)[:2] == ("yes", "yes")
    assert said(upgraded, "report.html", code=3)[:2] == ("inconclusive", "yes")
    forged = (upgraded.folder / "report.html").read_text().replace("verdict rejected", "verdict qualified")
    assert "shows b as qualified" in said(upgraded, upgraded.write(forged), code=1)[2]
    upgraded.collect(log=failed_log(2))
    assert [said(upgraded, file, code=1)[1] for file in FILES] == ["no", "no"]


@pytest.mark.service
def test_a_verdict_that_a_corrected_rule_has_changed_is_not_called_forged_and_is_not_current(tmp_path):
    earlier = EarlierRelease(tmp_path, COMMITS[0])
    earlier.run("init")
    earlier.plan(candidate=TWO.replace("variant = 2", "max_num_seqs = 4"))  # which the log shows
    qualify(earlier)
    publish(earlier)
    for file in FILES:
        assert said(Workspace(tmp_path), file, code=1)[:2] == ("inconclusive", "no")


def test_a_bundle_or_a_proof_does_not_pass_for_an_attestation(published):
    published.run("bundle", "a", "--out", "a.zip")
    published.run("proof", published.events()[0]["id"], "--out", "proof")
    packed, proof, honest = ((published.folder / name).read_bytes() for name in ("a.zip", "proof", "a.json"))
    for content, name in ((honest + packed, "x.json"), (packed, "x.intoto.json"), (proof, "x.intoto.json")):
        assert published.run("verify", published.write(content, name), "--ledger", "evidence", code=None).code in (1, 2)
    assert "evidence is not read" in published.run("verify", "a.zip", "--ledger", "evidence").err
    assert "does not exist" in published.refused("verify", "reprot.html")


def test_a_signer_cannot_claim_the_first_release_in_a_ledger_that_it_could_not_read(published):
    listed_secret(published, "ci", "--delegating")
    publish(published, "a")
    statement = statement_in(published)
    ours = statement["predicate"]["evidenceLedger"]
    del ours["versions"]
    ours["candidate"]["gates"]["good"]["reason"] = "the best that was ever seen"
    assert audit(published, signed(published, statement), code=3)[0]["follows"] == "inconclusive"


def test_it_says_the_verdict_and_the_siblings_as_they_are_now(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    publish(workspace)
    workspace.plan(candidate=TWO)
    workspace.collect(candidate="b", log=failed_log(1))
    workspace.run("bundle", "a", "b", "--out", "both.zip")
    for ledger in ("evidence", "both.zip"):
        told = audit(workspace, "a.json", "--ledger", ledger)[1]
        assert "give for trial/a (rejected)" in told and "trial/b (1 run)" in told


def test_a_report_is_not_called_edited_where_a_bundle_lacks_a_voided_runs_files(published):
    with holding(published, listed_secret(published, "ci", "--delegating")):
        qualify(published, 5)
    publish(published, "a")
    published.run("writer", "revoke", "ci", "--at", "0", "--reason", "stolen")
    published.run("bundle", "a", "--out", "a.zip")
    assert audit(published, "report.html", "--ledger", "a.zip", code=3)[0]["follows"] == "inconclusive"
