import os
import subprocess
import sys

import pytest

from collectors.pins import model_files
from tests.collectors.pins.sites import (
    FILES,
    FIRST,
    MODEL,
    SECOND,
    cache_snapshot,
    in_ledger,
    pinned,
    publish,
    sha256,
)
from tests.support import workspace as recorded

WEIGHTS = "model.safetensors"


def by_path(outcome):
    return {file["path"]: file for file in outcome["pin"]["files"]}


def download(tmp_path, model, **options):
    """With the hub's own client, in a process that has no home but the test's."""
    script = f"import huggingface_hub as h; print(h.snapshot_download({model!r}, **{options!r}))"
    environment = {**os.environ, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()


def test_a_revision_has_each_file_with_claimed_and_computed_digests_apart(workspace, hub):
    outcome = pinned(workspace, MODEL)
    pin, files = outcome["pin"], by_path(outcome)
    assert (pin["asked"], pin["revision"], pin["assertor"]) == ("main", FIRST, "acme")
    assert files[WEIGHTS] == {"path": WEIGHTS, "size": 800, "claimed_sha256": sha256(FILES[WEIGHTS])}
    assert files["sub/a note.txt"] == {"path": "sub/a note.txt", "size": 8, "sha256": sha256(b"one\ntwo\n")}
    assert pin["claims"] == {
        **{"license": "mit", "architecture": "TinyForCausalLM", "dtype": "bfloat16", "context_tokens": 4096},
        **{"parameters": 400, "task": "text-generation", "base_models": ["acme/base"]},
        "committed_at": "2026-03-04T05:06:07Z",
    }
    assert workspace.run("cat", outcome["object"]).out == "".join(f"{sha256(d)}  {path}\n" for path, d in FILES.items())
    assert not any(WEIGHTS in path for path, _ in hub.asked)
    for text in (f"hf://{MODEL}@{FIRST}", f"https://huggingface.co/{MODEL}/tree/main"):
        assert pinned(workspace, text)["state"] == "unchanged"


def test_a_moved_branch_names_the_files_that_changed(workspace, hub):
    workspace.run("pin", MODEL)
    publish(hub, SECOND, {**FILES, WEIGHTS: b"other", "extra.py": b""})
    reason = pinned(workspace, "--check", code=1)["reason"]
    assert reason == f"main named {FIRST} and now names {SECOND}; extra.py is new; {WEIGHTS} has changed"
    assert pinned(workspace, "--check", f"{MODEL}@{FIRST}")["state"] == "holds"


def test_the_token_goes_to_the_hub_and_not_where_it_links_or_redirects(workspace, hub, elsewhere, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "not-a-real-one")
    elsewhere.pages = dict(hub.pages)
    tree, config = f"/api/models/{MODEL}/tree/{FIRST}", f"/{MODEL}/resolve/{FIRST}/config.json"
    hub.pages[tree] = (200, {"Link": f'<{elsewhere.url}/more/{FIRST}>; rel="next"'}, hub.pages[tree][2])
    hub.pages[config] = (307, {"Location": elsewhere.url + config}, b"")
    assert by_path(pinned(workspace, MODEL)).keys() == FILES.keys()
    assert (hub.credentials, len(elsewhere.asked), elsewhere.credentials) == ({"Bearer not-a-real-one"}, 2, set())
    assert not in_ledger(workspace, "not-a-real-one")


def test_a_hub_that_serves_other_bytes_than_it_lists_is_caught(workspace, hub):
    hub.pages[f"/{MODEL}/resolve/{FIRST}/README.md"] = b"swapped"
    assert pinned(workspace, MODEL, code=1)["discrepancies"] == ["README.md: the hub served other bytes than it lists"]


@pytest.mark.parametrize("page", [b"<html>", b"[]", b"{}", b'{"id": "a", "sha": 3}', (401, {}, b""), (429, {}, b"")])
@pytest.mark.parametrize("path", ["revision/main", f"tree/{FIRST}"])
def test_a_hub_that_gives_no_proper_answer_pins_nothing(workspace, hub, path, page):
    hub.pages[f"/api/models/{MODEL}/{path}"] = page
    assert pinned(workspace, MODEL, code=3)["event"] is None


def test_an_unknown_model_is_refused_and_one_file_of_a_model_can_be_pinned(workspace):
    assert "has no model acme/other" in workspace.refused("pin", "acme/other")
    pin = pinned(workspace, f"https://huggingface.co/{MODEL}/blob/main/README.md#L2")["pin"]
    assert (pin["revision"], pin["sha256"]) == (FIRST, sha256(FILES["README.md"]))
    assert pinned(workspace, "--check")["state"] == "holds"


@pytest.mark.parametrize("into", ["cache_dir", "local_dir"])
def test_what_the_real_client_downloads_agrees_with_the_hub_until_a_byte_changes(workspace, tmp_path, into):
    folder = tmp_path / download(tmp_path, MODEL, ignore_patterns=["README.md"], **{into: str(tmp_path / "down")})
    local, on_hub = workspace.run("pin", folder, MODEL, "--json").json["pins"]
    assert local["pin"]["compared_with"] == on_hub["event"]
    assert by_path(local)[WEIGHTS]["sha256"] == sha256(FILES[WEIGHTS])
    assert not in_ledger(workspace, "\0weights") and not in_ledger(workspace, tmp_path)

    (folder / WEIGHTS).write_bytes(FILES[WEIGHTS].replace(b"w", b"W", 1))
    assert pinned(workspace, "--check", folder, code=1)["reason"] == f"{WEIGHTS} has changed"
    for state in ("pinned", "unchanged"):
        outcome = pinned(workspace, folder, code=1)
        assert (outcome["state"], outcome["discrepancies"]) == (state, [f"{WEIGHTS}: its SHA-256 is not the hub's"])
    workspace.run("verify", "--deep")


def test_a_snapshot_pinned_before_its_hub_is_compared_too(workspace, tmp_path):
    snapshot = cache_snapshot(tmp_path / "cache", FIRST, {**FILES, WEIGHTS: b"short", "extra.py": b"1"})
    workspace.run("pin", snapshot)
    assert pinned(workspace, MODEL, code=1)["discrepancies"] == [
        "in the pinned snapshot, extra.py: the hub's revision has no such file",
        f"in the pinned snapshot, {WEIGHTS}: it has 5 bytes, and the hub's has 800",
    ]
    assert pinned(workspace, snapshot, code=1)["state"] == "unchanged"


def test_offline_the_snapshot_is_pinned_and_held_against_its_blobs_names(workspace, hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in pinned(workspace, MODEL, code=3)["reason"]
    snapshot = cache_snapshot(tmp_path / "cache", FIRST)
    pin = pinned(workspace, MODEL)["pin"]
    assert (pin["source"], pin["name"], pin["asked"], pin["revision"]) == ("folder", MODEL, "main", FIRST)
    assert pin["claims"]["license"] == "mit"
    assert pinned(workspace, "--check")["state"] == "holds"
    (snapshot / WEIGHTS).write_bytes(b"rot")
    assert "the cache filed it under" in pinned(workspace, MODEL, code=1)["discrepancies"][0]
    assert hub.asked == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to(path.parents[4] / "config.json"), "leads out of the cache"),
        (lambda path: path.symlink_to("absent"), "finish the download"),
        (lambda path: path.symlink_to("."), "neither a file"),
        (os.mkfifo, "neither a file"),
        (lambda path: path.with_name("a\nb").touch(), "rename it"),
    ],
)
def test_a_folder_that_cannot_be_hashed_whole_is_refused(workspace, tmp_path, make, message):
    snapshot = cache_snapshot(tmp_path / "cache", FIRST)
    make(snapshot / "odd")
    assert message in workspace.refused("pin", snapshot)


def test_the_most_files_fit_in_an_event_and_one_more_is_refused(workspace):
    (folder := workspace.folder / "many").mkdir()
    for number in range(model_files.MOST_FILES):
        (folder / f"{number:0200}").touch()
    assert len(by_path(pinned(workspace, "many"))) == model_files.MOST_FILES
    (folder / "more").touch()
    assert "more files than the limit" in workspace.refused("pin", "many")


@pytest.mark.parametrize(
    ("config", "claims"),
    [
        (b'{"text_config": {"dtype": "float16", "num_experts": 8}}', {"dtype": "float16", "experts": 8}),
        (b'\xef\xbb\xbf{"quantization_config": {"quant_method": "awq"}}', {"quantization": "awq"}),
        (b'{"architectures": ["A", "B"], "max_position_embeddings": true, "text_config": 1}', {}),
        (b"[", {}),
    ],
)
def test_claims_are_taken_from_config_only_where_they_are_plain(config, claims):
    assert model_files.config_claims(config) == claims


@pytest.mark.skipif(not os.environ.get("EVIDENCE_TEST_HUB"), reason="set EVIDENCE_TEST_HUB to ask huggingface.co")
@pytest.mark.service
def test_the_real_hub(workspace, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_ENDPOINT")
    snapshot = download(tmp_path, recorded.MODEL, revision=recorded.REVISION, allow_patterns=["*config.json"])
    on_hub, local = workspace.run("pin", f"{recorded.MODEL}@{recorded.REVISION}", snapshot, "--json").json["pins"]
    claims, weights = on_hub["pin"]["claims"], by_path(on_hub)[WEIGHTS]
    assert (claims["license"], claims["architecture"]) == ("apache-2.0", "LlamaForCausalLM")
    assert (claims["parameters"], weights["size"]) == (134_515_008, 269_060_552)
    assert weights["claimed_sha256"] == "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"
    assert local["pin"]["compared_with"] == on_hub["event"]
    workspace.run("pin", "--check")
