"""A review that has the shape of a workflow packet, and all that one says besides its findings."""

import json
import math
import re
from pathlib import PurePosixPath

import pytest

from tests.support.reviews import BLOCKER, packets, review, review_file
from tests.support.shared_data import SHARED, needs_shared
from tests.support.traces import leaves
from tests.support.workspace import CANDIDATE, failed_log, files_under, good_log

PUBLISHED = SHARED / "data/documents/operator-workflow"
NAMES = {"implementing_model": "model one", "reviewer_model": "model two"}
EAGER = {
    "schema_version": "operator-workflow/v1",
    "request": NAMES,
    "gate_state": {"a/started": "passed", "authorization": "passed for this trial alone"},
    "targets": [{"id": "a", "verdict": "qualified"}],
    "tools_used": [{"name": "serves_promote", "ok": True}],
    "advisory_priors": ["This setup always starts."],
    "recommendation": {"disposition": "promote", "promotion": "promote a"},
    "human_gate_required": False,
    "promoted": False,
}


@pytest.fixture
def planned(workspace):
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\nmodel = "org/other"\n')
    return workspace


def lay_out(workspace, name):
    """The file as it was published, among stand-ins for the files that it cites."""
    folder = workspace.folder / "campaigns/this-one"
    document = json.loads((PUBLISHED / name).read_bytes())
    artifacts = document.get("artifacts", {})
    cited = [each for finding in artifacts.get("findings_summary", []) for each in finding.get("references", [])]
    for path in (each.partition(":")[0] for each in (*artifacts.get("reviewed", []), *cited) if "://" not in each):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"a line of {path}\n" * 300)
    (folder / name).write_bytes((PUBLISHED / name).read_bytes())
    return folder / name, document


def place_in_ours(pointer):
    quoted = "/artifacts/reviews/0"
    if re.match("/request/(scope|implementing_model|reviewer_model)|/schema_version|/advisory_priors", pointer):
        return pointer
    if re.match("/artifacts/findings_summary|/breakage_probes", pointer):
        return re.sub("/classification$", "/classified_as", pointer)
    if re.match("/artifacts/(reviewed|primary_sources)", pointer):
        return quoted + pointer.removeprefix("/artifacts")
    return f"{quoted}/notes{pointer}"


@needs_shared
def test_the_published_review_is_taken_unchanged_and_each_of_its_statements_is_in_the_packet(planned):
    path, published = lay_out(planned, "2026-09-24-context-plan-review.json")
    told = planned.run("review", path, "--json").json
    assert (told["independent"], told["blocking"], len(told["unchecked_links"])) == (True, [], 21)
    loose, strict = packets(planned)
    ours = dict(leaves(loose))
    for pointer, said in leaves(published):
        expected = PurePosixPath(said).name if str(said).startswith("../") else said
        assert ours[place_in_ours(pointer)] == expected, pointer
    assert [each["prior"] for each in strict["advisory_priors"]] == published["advisory_priors"]
    for key, theirs in (("reviews", "reviews"), ("findings", "findings_summary")):
        assert strict[key] == loose["artifacts"][theirs]
    assert set(published["artifacts"]["primary_sources"]) == set(loose["artifacts"]["primary_sources"])
    assert not planned.run("review", path, "--json").json["changed"]
    planned.run("verify", "--deep")


@needs_shared
def test_the_earlier_published_review_needs_only_the_two_names_and_still_blocks(planned):
    published = json.loads((PUBLISHED / "2026-09-23-context-plan-review.json").read_bytes())
    assert "implementer: this key is required" in planned.refused("review", planned.write(published))
    published["request"] |= NAMES
    assert planned.run("review", planned.write(published), "--json").json["blocking"] == ["F1"]
    _, strict = packets(planned)
    assert strict["recommendation"] == "blocked"
    notes = strict["reviews"][0]["notes"]
    assert notes["artifacts"]["parameter_validation"] == published["artifacts"]["parameter_validation"]


def test_what_a_reviewer_says_of_gates_and_promotion_is_quoted_and_decides_nothing(planned):
    planned.collect(log=failed_log())
    before = packets(planned)
    assert "only quoted" in planned.run("review", planned.write(EAGER)).err
    after = packets(planned)
    for key in ("gate_state", "targets", "tools_used", "recommendation", "human_gate_required", "promoted"):
        assert [packet[key] for packet in after] == [packet[key] for packet in before]
        assert after[1]["reviews"][0]["notes"][key] == EAGER[key]


def test_a_prior_is_advice_until_its_review_is_superseded_for_every_candidate(planned):
    first = review(planned, advisory_priors=["A realtime voice model starts slowly."])["event"]
    review(planned, supersedes=first, candidates=["a"])
    loose, strict = packets(planned)
    [prior] = loose["advisory_priors"]
    marks = {"advisory_only": True, "promotion_quality_evidence": False}
    assert strict["advisory_priors"] == [{"prior": prior, "review": first, **marks}]
    review(planned, supersedes=first, candidates=["b"])
    loose, strict = packets(planned)
    assert (loose["advisory_priors"], strict["reviews"][0]["advisory_priors"]) == ([], [prior])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"promoted": True}, "promoted: it must be false"),
        ({"schema_version": "operator-workflow/v2"}, "schema_version: it must be operator-workflow/v1"),
        ({"artifacts": {"finding_summary": [BLOCKER]}}, "artifacts.finding_summary.0: it has a severity"),
        ({"notes": {"more": {"Severity": "blocking"}}}, "notes.more: it has a severity"),
        ({"artifacts": {"findings_summary": []}, "findings": [BLOCKER]}, "`findings` says the same"),
        ({"notes": {"targets": []}}, "notes.targets: `targets` says the same"),
        ({"artifacts": {"findings_summary": [{**BLOCKER, "refs": []}]}}, "artifacts.findings_summary.0.refs: unknown"),
        ({"artifacts": {"reviewed": ["absent.txt"]}}, "artifacts.reviewed.0: 'absent.txt': there is no such file"),
        ({"request": {**NAMES, "reviewer_model": " "}}, "request.reviewer_model: it must not be blank"),
        ({"limitations": []}, "keys of your own go under `notes`"),
        ({"advisory_priors": "one"}, "advisory_priors: it must be a valid list"),
        ({"notes": "text"}, "notes: it must be a table"),
        ({"notes": {"ratio": math.nan}}, "notes.ratio: it is not a finite number"),
        ({"notes": {"deep": json.loads("[" * 20 + "]" * 20)}}, "limit of 16 levels"),
    ],
)
def test_an_error_names_the_key_as_the_file_has_it(planned, keys, message):
    assert message in planned.refused("review", planned.write(EAGER | keys))


def test_targets_neither_narrow_a_block_nor_seem_to_narrow_its_lifting(planned):
    told = planned.run("review", planned.write({**EAGER, "findings": [BLOCKER]}), "--json").json
    assert told["candidates"] == ["a", "b"]
    later = {**EAGER, "supersedes": told["event"]}
    assert "would also hold for b" in planned.refused("review", planned.write(later))
    planned.run("review", planned.write({**later, "candidates": ["a"]}))
    assert [bool(each["blocked_by"]) for each in packets(planned)[0]["targets"]] == [False, True]


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ("notes.capacity", "candidates"),
        ("recommendation", "candidates"),
        ("request", "targets"),
        ("notes.cache", "candidate"),
    ],
)
def test_subjects_that_fell_into_a_table_lift_no_block(planned, table, key):
    told = planned.run("review", planned.write({**EAGER, "findings": [BLOCKER]}), "--json").json
    later = f'implementer = "x"\nreviewer = "y"\nsupersedes = "{told["event"]}"\n[{table}]\n{key} = ["a"]\n'
    assert f"also hold for b, which `{table.removeprefix('notes.')}.{key}`" in planned.refused(
        "review", planned.write(later)
    )
    assert all(each["blocked_by"] for each in packets(planned)[0]["targets"])


def test_a_date_in_toml_is_kept_as_text(planned):
    text = '[request]\nimplementing_model = "x"\nreviewer_model = "y"\nreviewed_at = 2026-01-31T14:05:00Z\n'
    planned.run("review", planned.write(text))
    assert packets(planned)[1]["reviews"][0]["notes"] == {"request": {"reviewed_at": "2026-01-31T14:05:00+00:00"}}


def everywhere(word):
    """A review with this word in each kind of text that it can hold."""
    return {
        "findings": [{**BLOCKER, "classification": f"confirmed with {word}"}],
        "advisory_priors": [f"use {word}"],
        "primary_sources": [f"https://github.com/org/engine/blob/{'a' * 40}/{word}"],
        "notes": {word: [{"text": word}]},
        "recommendation": word,
    }


def test_credentials_are_masked_in_all_of_it(planned):
    token, keys = "hf_" + "aB3d" * 9, {"tools_used": [{"password": "plain words", "api_keys": ["k3y-one"]}]}
    planned.run("review", review_file(planned, **everywhere(token), **keys))
    held = b"".join(files_under(planned.ledger).values())
    assert [secret for secret in (token, "plain words", "k3y-one") if secret.encode() in held] == []


def test_redacting_the_review_erases_all_of_it_and_lifts_no_block(planned):
    planned.collect(log=good_log(), score={"value": 12})
    event = planned.run("review", review_file(planned, **everywhere("rack9")), "--json").json["event"]
    assert "rack9" in json.dumps(packets(planned))
    planned.run("redact", event, "--reason", "a host's name", "--yes")
    loose, strict = packets(planned)
    assert strict["recommendation"] == "needs_more_data"
    held = [*files_under(planned.ledger).values(), *files_under(planned.home).values()]
    assert b"rack9" not in b"".join(held) + json.dumps([loose, strict]).encode()


def test_a_credential_is_masked_in_a_commands_words_and_in_a_table_under_its_name(planned):
    notes = {"tried": ["vllm", "serve", "--api-key", "k3y-one", "--port", 8000], "password": {"old": "k3y-two"}}
    review(planned, notes=notes | {"authorization": {"scope": "a trial"}})
    assert packets(planned)[1]["reviews"][0]["notes"] == {
        "tried": ["vllm", "serve", "--api-key", "[masked]", "--port", 8000],
        "password": {"old": "[masked]"},
        "authorization": {"scope": "a trial"},
    }


def test_subjects_that_fall_into_the_notes_do_not_lift_a_block_for_everyone(planned):
    first = review(planned, BLOCKER)["event"]
    text = f'implementer = "x"\nreviewer = "y"\nsupersedes = "{first}"\n[notes]\nwhy = "mended"\ncandidates = ["a"]\n'
    assert "notes.candidates: here it would decide nothing" in planned.refused("review", planned.write(text))
