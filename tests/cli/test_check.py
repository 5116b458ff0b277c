"""`evidence check`, on variations of a recorded log and on a server that answers what it is told to."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.collectors.parsers.logs.composed import LLAMA_GOOD, SGLANG_GOOD
from tests.support import baselines
from tests.support.live import live_plan
from tests.support.workspace import (
    CANDIDATE,
    MODEL,
    REVISION,
    SNAPSHOT,
    STARTED,
    cut_log,
    failed_log,
    files_under,
    good_log,
)

KEY = "plain-words-as-a-key"
BYTES = "'kv_cache_memory_bytes': 268435456"
LAST = "'max_num_seqs': 4"
CACHE = {
    "block_size": 128,
    "cache_dtype": "auto",
    "enable_prefix_caching": True,
    "gpu_memory_utilization": 0.92,
    "kv_cache_memory_bytes": 268435456,
    "kv_cache_size_tokens": 5760,
    "num_gpu_blocks_override": None,
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        status, body = self.server.pages.get(self.path, (404, ""))
        if self.server.key and self.path.startswith("/v1") and self.headers["Authorization"] != f"Bearer {KEY}":
            status, body = 401, ""
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    key = False

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def show(self, version="0.32.0", card=(), **cache):
        labels = ",".join(f'{name}="{value}"' for name, value in (CACHE | cache).items())
        self.asked = []
        self.pages = {
            "/health": (200, ""),
            "/version": (200, {"version": version}),
            "/v1/models": (200, {"data": [{"id": "prod", "root": MODEL, "max_model_len": 512, **dict(card)}]}),
            "/metrics": (200, f"vllm:cache_config_info{{{labels}}} 1.0\n"),
        }
        return self.url


@pytest.fixture
def server():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.show()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def changed(log, *pairs):
    for old, new in pairs:
        assert old in log
        log = log.replace(old, new)
    return log


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def on_a_gpu(tokens, start=0):
    """A start whose cache is sized by a memory fraction."""
    return changed(
        good_log(start),
        (BYTES, "'gpu_memory_utilization': 0.8"),
        ("device_config=cpu", "device_config=cuda"),
        ("5,760 tokens", f"{tokens:,} tokens"),
    )


def qualify(workspace, *logs, gates=STARTED, candidate=CANDIDATE):
    workspace.plan(gates, candidate)
    return [workspace.collect(log=log) for log in logs or [good_log()]]


def check(workspace, code, *options, log=None, url=None):
    given = [*(["--log", workspace.write(log)] if log else []), *(["--url", url] if url else [])]
    return workspace.run("check", "a", *given, *options, "--json", code=code).json


def test_an_honest_restart_is_the_same_and_nothing_is_written(workspace, server):
    qualify(workspace)
    again = changed(good_log(1), ("8471", "9000"), (LAST, f"{LAST}, 'served_model_name': ['prod'], 'api_key': ['k']"))
    before = files_under(workspace.ledger)
    found = check(workspace, 0, log=again, url=f"{server.url}/v1/")
    assert (found["verdict"], found["result"], found["different"]) == ("qualified", "same", {})
    assert found["same"]["engine.kv_cache_tokens"] == {"qualified": 5760, "present": 5760, "note": None}
    assert files_under(workspace.ledger) == before
    assert {path for path, _ in server.asked} == {"/health", "/version", "/v1/models", "/metrics"}


def test_a_log_without_its_arguments_still_shows_what_they_set(workspace):
    qualify(workspace)
    eager = changed(good_log(1), ("non-default args", "other words"))
    assert check(workspace, 3, log=eager)["same"]["engine.eager"]["present"] is True
    graphs = changed(eager, ("enforce_eager=True", "enforce_eager=False"))
    assert list(check(workspace, 1, log=graphs)["different"]) == ["engine.eager"]


def test_a_bundle_is_enough_with_no_key(workspace, tmp_path):
    qualify(workspace)
    workspace.run("bundle", "a", "--out", "a.zip")
    log = workspace.write(good_log(1))
    assert "the same as" in workspace.run("check", "a", "--log", log, "--ledger", "a.zip", home=tmp_path / "new").out


@pytest.mark.parametrize(
    ("old", "new", "fact"),
    [
        (BYTES, "'kv_cache_memory_bytes': 268435457", "requested.kv_cache_memory_bytes"),
        ("5,760 tokens", "5,759 tokens", "engine.kv_cache_tokens"),
        ("0.32.0", "0.32.1", "engine.version"),
        (REVISION, "a" * 40, "engine.revision"),
        ("SmolLM2-135M", "SmolLM2-360M", "engine.model"),
        ("max_seq_len=512", "max_seq_len=256", "engine.max_model_len"),
        ("torch.float32", "torch.bfloat16", "engine.dtype"),
        (" quantization=None", " quantization=fp8", "engine.quantization"),
        ("tensor_parallel_size=1", "tensor_parallel_size=2", "engine.tensor_parallel"),
        ("device_config=cpu", "device_config=cuda", "engine.device"),
        (f", {LAST}", "", "requested.max_num_seqs"),
        (LAST, f"{LAST}, 'hf_overrides': {{'rope_theta': 10}}", "requested.hf_overrides.rope_theta"),
        (LAST, f"{LAST}, 'lora_modules': [LoRAModulePath(name='x')]", "requested.lora_modules"),
        ("{'temperature': 0}", "{'temperature': 1}", "requested.override_generation_config.temperature"),
    ],
)
def test_each_change_in_a_log_is_the_one_difference(workspace, old, new, fact):
    qualify(workspace)
    assert [*check(workspace, 1, log=changed(good_log(1), (old, new)))["different"]] == [fact]


def test_an_argument_with_no_plain_value_is_compared_as_it_is_printed(workspace):
    def with_(start, name, steps, address):
        adapter = f"LoRAModulePath(name='{name}', steps={{{steps}}}, load=<function f at 0x{address}>)"
        return changed(good_log(start), (LAST, f"{LAST}, 'lora_modules': [{adapter}]"))

    qualify(workspace, with_(0, "x", "'a', 'b'", "7f01"))
    assert "requested.lora_modules" in check(workspace, 0, log=good_log(2) + with_(1, "x", "'b', 'a'", "7fee"))["same"]
    for other in (with_(1, "y", "'a', 'b'", "7f01"), good_log()):
        assert [*check(workspace, 1, log=other)["different"]] == ["requested.lora_modules"]


@pytest.mark.parametrize("now", ["", "'revision': 'main', "])
def test_a_revision_that_is_no_longer_fixed_is_not_the_same(workspace, now):
    online = changed(good_log(), (SNAPSHOT, MODEL))
    qualify(workspace, online)
    loose = changed(online, (f"'revision': '{REVISION}', ", now), (REVISION, "main" if now else "None"))
    assert "--revision is not as it qualified" in check(workspace, 3, log=loose)["headline"]


def with_seqs(seqs, start=0):
    return changed(good_log(start), (LAST, f"'max_num_seqs': {seqs}"))


FOUR, EIGHT = (f"{CANDIDATE}settings = {{ max_num_seqs = {seqs} }}\n" for seqs in (4, 8))


@pytest.mark.parametrize(("scores", "verdict"), [([1], "rejected"), ([11], "qualified"), ([], "incomplete")])
def test_a_url_that_cannot_tell_two_candidates_apart_says_so(workspace, server, scores, verdict):
    workspace.plan(candidate=f"{FOUR}[candidates.b]\n{EIGHT}")
    workspace.collect(log=good_log(), score={"value": 12})
    for score in scores:
        workspace.collect(candidate="b", log=with_seqs(8, 1), score={"value": score})
    headline = check(workspace, 3 if verdict == "rejected" else 0, url=server.url)["headline"]
    assert (f"trial/b ({verdict}; it differs in settings)" in headline, "--log" in headline) == (True, True)
    assert "trial/b" not in check(workspace, 0, url=server.url, log=good_log(2))["headline"]
    workspace.run("bundle", "a", "--out", "a.zip")
    assert "trial/b (not in this bundle" in check(workspace, 3, "--ledger", "a.zip", url=server.url)["headline"]


def test_a_url_cannot_tell_that_the_baseline_was_replaced(workspace, server):
    workspace.plan(candidate=f'{FOUR}baseline = "b"\n[candidates.b]\n{EIGHT}')
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.collect(candidate="b", log=with_seqs(8, 1), score={"value": 11})
    assert "tells it apart from trial/b (qualified" in check(workspace, 3, url=server.url)["headline"]


def test_a_url_cannot_tell_that_an_amendment_was_deployed(workspace, server):
    qualify(workspace, with_seqs(8), candidate=EIGHT)
    qualify(workspace, good_log(1), candidate=FOUR)
    assert "tells it apart from a@" in check(workspace, 3, url=server.url)["headline"]


def test_candidates_that_a_url_rules_out_or_that_cannot_start_raise_no_doubt(workspace, server):
    others = {
        "short": f"{CANDIDATE}settings = {{ max_model_len = 256 }}",
        "other": 'model = "another/model"',
        "broken": f'{CANDIDATE}env.A = "1"',
    }
    qualify(workspace, candidate=FOUR + "".join(f"[candidates.{name}]\n{keys}\n" for name, keys in others.items()))
    workspace.collect(candidate="broken", log=failed_log())
    assert "also be" not in check(workspace, 0, url=server.url)["headline"]


@pytest.mark.parametrize(("score", "code", "said"), [(11, 0, "could also be"), (1, 3, "tells it apart from")])
def test_a_candidate_that_not_even_a_log_rules_out_is_named(workspace, score, code, said):
    workspace.plan(candidate=f'{CANDIDATE}[candidates.b]\n{CANDIDATE}env.FAST = "1"')
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.collect(candidate="b", log=good_log(1), score={"value": score})
    assert f"{said} trial/b" in check(workspace, code, log=good_log(2))["headline"]


@pytest.mark.parametrize("runs", [1, 3])
def test_a_cache_is_held_to_a_baselines_as_its_gate_asks(workspace, server, runs):
    both = baselines.candidate("old") + baselines.candidate("a", "old")
    require = "engine.kv_cache_tokens >= 1.99 * baseline.engine.kv_cache_tokens"
    baselines.freeze(workspace, runs=runs, require=require, candidates=both)
    for start in range(runs):
        workspace.collect(candidate="old", log=on_a_gpu(50_000, start))
        workspace.collect(log=on_a_gpu(100_000, start + 5))
    cache = {"kv_cache_memory_bytes": None, "gpu_memory_utilization": 0.8}
    check(workspace, 0, url=server.show(kv_cache_size_tokens=99_900, **cache))
    [broken] = check(workspace, 1, log=on_a_gpu(99_000))["different"].values()
    assert require in broken["note"]


def test_a_mixture_of_two_runs_arguments_never_qualified(workspace):
    def with_(start, seqs, seed):
        return changed(good_log(start), (LAST, f"'max_num_seqs': {seqs}, 'seed': {seed}"))

    qualify(workspace, with_(0, 4, 1), with_(1, 8, 2))
    check(workspace, 0, log=with_(2, 8, 2))
    assert len(check(workspace, 1, log=with_(2, 8, 1))["different"]) == 1


def test_a_retracted_run_is_not_what_qualified(workspace):
    _, small = qualify(workspace, on_a_gpu(100_000), on_a_gpu(50_000, 1))
    check(workspace, 0, log=on_a_gpu(50_000))
    workspace.retract(small)
    check(workspace, 1, log=on_a_gpu(50_000))


def test_a_run_whose_failure_was_allowed_is_not_what_qualified(workspace):
    gate = '[gates.room]\nallowed_failures = 1\nrequire = ["engine.kv_cache_tokens <= 100000"]\n'
    qualify(workspace, on_a_gpu(100_000), on_a_gpu(200_000, 1), gates=STARTED + gate)
    assert len(check(workspace, 0, log=on_a_gpu(100_000))["runs"]) == 1


@pytest.mark.parametrize(("tokens", "code"), [(97_999, 1), (98_000, 0), (105_000, 0), (112_200, 0), (112_201, 1)])
def test_a_cache_that_a_fraction_sizes_may_vary_a_little(workspace, tokens, code):
    qualify(workspace, on_a_gpu(100_000), on_a_gpu(110_000, 1))
    assert check(workspace, code, log=on_a_gpu(tokens))["doubts"] == []


@pytest.mark.parametrize("required", ["engine.kv_cache_tokens >= 99500", "engine.max_concurrency >= 11.2"])
def test_a_cache_that_would_break_a_gate_is_different_however_near(workspace, server, required):
    qualify(workspace, on_a_gpu(100_000), gates=f'[gates.room]\nrequire = ["{required}"]\n')
    cache = {"kv_cache_memory_bytes": None, "gpu_memory_utilization": 0.8}
    check(workspace, 0, url=server.show(kv_cache_size_tokens=99_900, **cache))
    [broken] = check(workspace, 1, url=server.show(kv_cache_size_tokens=99_000, **cache))["different"].values()
    assert required in broken["note"]


def test_a_url_is_held_to_a_collected_log_and_what_it_cannot_show_is_named(workspace, server):
    qualify(workspace, candidate=f'{CANDIDATE}revision = "{REVISION}"\nsettings = {{ max_num_seqs = 4 }}')
    found = check(workspace, 0, url=server.url)
    assert "not seen: engine.revision, requested.max_num_seqs; add --log" in found["headline"]
    assert {"engine.dtype", "requested.enforce_eager"} <= found["not_seen"].keys()
    assert "requested.kv_cache_memory_bytes" not in found["not_seen"]
    assert "engine.revision" in check(workspace, 0, url=server.show(card={"root": SNAPSHOT}))["same"]


@pytest.mark.parametrize(
    ("shown", "fact"),
    [
        ({"kv_cache_memory_bytes": 268435457}, "server.kv_cache_memory_bytes"),
        ({"kv_cache_memory_bytes": None}, "server.kv_cache_memory_bytes"),
        ({"gpu_memory_utilization": 0.5}, "server.gpu_memory_utilization"),
        ({"num_gpu_blocks_override": 45}, "server.num_gpu_blocks_override"),
        ({"cache_dtype": "fp8"}, "engine.kv_cache_dtype"),
        ({"version": "0.33.0"}, "engine.version"),
        ({"card": {"max_model_len": 256}}, "engine.max_model_len"),
        ({"card": {"id": MODEL, "root": "another/model"}}, "engine.model"),
        ({"card": {"root": SNAPSHOT.replace(REVISION, "a" * 40)}}, "engine.revision"),
    ],
)
def test_each_change_at_a_url_is_the_one_difference(workspace, server, shown, fact):
    qualify(workspace)
    assert [*check(workspace, 1, url=server.show(**shown))["different"]] == [fact]


@pytest.mark.parametrize(
    ("shown", "doubt"),
    [
        ({"card": {"root": "/models/smol"}}, "the model could not be compared"),
        ({"card": {"root": None}}, "the model could not be compared"),
        ({"version": None}, "version could not be compared"),
        ({"enable_prefix_caching": False}, "prefix caching is off"),
    ],
)
def test_a_doubt_at_a_url_is_neither_the_same_nor_different(workspace, server, shown, doubt):
    qualify(workspace)
    assert doubt in check(workspace, 3, url=server.show(**shown))["headline"]


def test_a_launched_run_is_held_to_its_metrics_too(workspace, server):
    workspace.run("run", live_plan(workspace, STARTED))
    assert {"server.block_size", "server.prefix_caching"} <= check(workspace, 0, url=server.url)["same"].keys()
    assert [*check(workspace, 1, url=server.show(enable_prefix_caching=False))["different"]] == [
        "server.prefix_caching"
    ]
    check(workspace, 0, log=good_log(1))


def test_an_attached_run_is_checked_at_its_own_url_or_against_a_log(workspace, server):
    workspace.plan(STARTED, f'{CANDIDATE}url = "{server.url}"')
    workspace.run("run", "plan.toml")
    check(workspace, 0)
    assert check(workspace, 0, log=good_log())["not_seen"]["requested.max_num_seqs"]["present"] == 4
    other = changed(good_log(), (BYTES, "'kv_cache_memory_bytes': 268435457"))
    assert [*check(workspace, 1, log=other)["different"]] == ["server.kv_cache_memory_bytes"]
    other = changed(good_log(), (LAST, f"{LAST}, 'enable_prefix_caching': False"))
    assert [*check(workspace, 1, log=other)["different"]] == ["server.prefix_caching"]


def test_the_recipe_answers_for_what_no_qualified_run_showed(workspace, server):
    workspace.plan(STARTED, f'{CANDIDATE}url = "{server.url}"\nsettings = {{ max_num_seqs = 8 }}')
    workspace.run("run", "plan.toml")
    found = check(workspace, 1, log=good_log())["different"]
    assert found == {"requested.max_num_seqs": {"qualified": 8, "present": 4, "note": "the recipe rules it out"}}


def test_local_paths(workspace, server):
    at = changed(good_log(), (SNAPSHOT, "/models/smol"), (MODEL, "/models/smol"))
    qualify(workspace, at, candidate='model = "/models/smol"')
    check(workspace, 0, url=server.show(card={"root": "/models/smol/"}))
    check(workspace, 1, url=server.show(card={"root": "/models/other"}))
    assert "local path" in check(workspace, 3, url=server.show())["not_seen"]["engine.model"]["note"]


def test_a_candidate_that_is_not_qualified_is_never_the_same(workspace):
    workspace.plan(STARTED + '[gates.room]\nrequire = ["engine.kv_cache_tokens >= 9000"]\n', FOUR)
    assert "it is incomplete" in check(workspace, 3, log=good_log())["headline"]
    other = workspace.write(with_seqs(8, 1))
    said = workspace.run("check", "a", "--log", other, code=1).out
    assert "compared only with its recipe" in said
    assert "planned with 4, now 8" in said
    workspace.collect(log=good_log())
    assert "tested with 4, now 8" in workspace.run("check", "a", "--log", other, code=1).out
    found = check(workspace, 1, log=good_log())
    assert (found["verdict"], found["result"], found["different"]) == ("rejected", "inconclusive", {})


def test_the_last_start_counts(workspace):
    qualify(workspace)
    assert "2 starts, and the last counts" in check(workspace, 0, log=failed_log() + good_log(1))["notes"][0]
    assert "the server failed" in check(workspace, 1, log=good_log() + failed_log(1))["doubts"][0]


def test_a_log_that_lacks_its_end_or_its_arguments_is_not_the_same(workspace):
    qualify(workspace)
    assert "does not show the server ready" in check(workspace, 3, log=cut_log())["headline"]
    headless = "".join(good_log().splitlines(keepends=True)[8:])
    assert "lacks the whole list of arguments" in check(workspace, 3, log=headless)["headline"]


def test_a_log_and_a_url_of_two_starts_are_said_to_be(workspace, server):
    qualify(workspace, on_a_gpu(100_000))
    url = server.show(kv_cache_size_tokens=99_900, kv_cache_memory_bytes=None, gpu_memory_utilization=0.8)
    assert "100,000 in the log and 99,900 at the URL" in check(workspace, 3, log=on_a_gpu(100_000), url=url)["headline"]
    url = server.show(kv_cache_size_tokens=50_000, kv_cache_memory_bytes=None, gpu_memory_utilization=0.8)
    assert [*check(workspace, 1, log=on_a_gpu(100_000), url=url)["different"]] == ["engine.kv_cache_tokens"]


def test_a_log_of_another_engine_is_a_difference(workspace):
    qualify(workspace)
    found = check(workspace, 1, log=text_of(SGLANG_GOOD))
    assert found["different"] == {"engine": {"qualified": "vllm", "present": "sglang", "note": None}}


def test_sglang_may_draw_another_seed(workspace):
    log = changed(text_of(SGLANG_GOOD), ("tp_size=2", "tp_size=2, random_seed=1"))
    qualify(workspace, log, candidate='engine = "sglang"\nmodel = "acme/base-7b"')
    check(workspace, 0, log=changed(log, ("seed=1", "seed=2")))
    other = changed(log, ("context_length=None", "context_length=32768"))
    assert [*check(workspace, 1, log=other)["different"]] == ["requested.max_model_len"]


def test_the_cache_of_llama_cpp_never_varies(workspace):
    log = text_of(LLAMA_GOOD)
    qualify(workspace, log, candidate='engine = "llama.cpp"\nmodel = "models/base-7b.gguf"')
    check(workspace, 0, log=log)
    assert [*check(workspace, 1, log=changed(log, ("= 16384", "= 16300")))["different"]] == ["engine.kv_cache_tokens"]


def test_another_gpu_or_attention_back_end_is_a_difference(workspace):
    def with_(gpu, backend):
        lead = "(EngineCore pid=7502) INFO 11-01 11:29:50 [cuda.py:1] Using"
        said = f"{lead} {backend} backend.\n{lead} configuration from /k/E=8,device_name={gpu}.json for MoE layer.\n"
        return changed(on_a_gpu(100_000), (anchor := "(Worker pid=7715) INFO 11-01 11:29:52 [cpu_w", said + anchor))

    qualify(workspace, with_("NVIDIA_H100_80GB_HBM3", "FLASH_ATTN"))
    check(workspace, 0, log=with_("NVIDIA_H100_80GB_HBM3", "FLASH_ATTN"))
    found = check(workspace, 1, log=with_("NVIDIA_B200", "FLASHINFER"))
    assert [*found["different"]] == ["engine.attention_backend", "engine.gpu_model"]


def test_a_gateway_or_a_sick_server_is_not_the_same(workspace, server):
    qualify(workspace)
    server.pages["/health"] = 503, ""
    assert "/health" in check(workspace, 3, url=server.url)["headline"]
    server.pages = {"/v1/models": (200, {"data": [{"id": "other"}, {"id": MODEL}]})}
    found = check(workspace, 3, url=server.url)
    assert ([*found["same"]], "/version (status 404)" in found["notes"][0]) == (["engine.model"], True)


def test_bad_input_gets_one_line(workspace, server):
    qualify(workspace)
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{bound.getsockname()[1]}"
        assert "no server answers" in workspace.refused("check", "a", "--url", closed)
    assert "give --url, --log or both" in workspace.refused("check", "a")
    assert "unknown candidate" in workspace.refused("check", "b", "--url", server.url)
    assert "http://HOST:PORT" in workspace.refused("check", "a", "--url", server.url.removeprefix("http://"))
    assert "is empty" in workspace.refused("check", "a", "--log", workspace.write(b""))
    assert "cannot read" in workspace.refused("check", "a", "--log", workspace.write(bytes(range(256)) * 9))
    assert "absent.log" in workspace.refused("check", "a", "--log", "absent.log")
    server.pages["/v1/models"] = 307, ""
    assert "no redirect is followed" in workspace.refused("check", "a", "--url", server.url)
    assert "/elsewhere" not in dict(server.asked)


def test_a_key_comes_from_a_variable_and_is_never_printed(workspace, server, monkeypatch):
    qualify(workspace, candidate=f'{CANDIDATE}api_key_env = "OWN"')
    server.key, ask = True, ("check", "a", "--url", server.url)
    assert "401: set OWN" in workspace.refused(*ask)
    assert KEY not in workspace.refused(*ask, "--api-key-env", KEY)
    monkeypatch.setenv("OWN", "wrong")
    assert "401 to the key in OWN" in workspace.refused(*ask)
    monkeypatch.setenv("OTHER", KEY)
    workspace.run(*ask, "--api-key-env", "OTHER")
    monkeypatch.setenv("OWN", KEY)
    server.show(version=f"\x1b[2J\nsame {KEY}")
    log = changed(good_log(), (LAST, f"{LAST}, 'tokenizer': 'https://me:hunter2pass@host/x', 'seed': '{KEY}'"))
    result = workspace.run(*ask, "--log", workspace.write(log), code=1)
    assert [each for each in (KEY, "hunter2pass", "\x1b", "\nsame") if each in result.out + result.err] == []


def test_a_bundle_cannot_have_a_variable_sent_to_its_own_url(workspace, server, monkeypatch):
    qualify(workspace, candidate=f'{CANDIDATE}url = "{server.url}"\napi_key_env = "OWN"')
    workspace.run("bundle", "a", "--out", "a.zip")
    monkeypatch.setenv("OWN", KEY)
    check(workspace, 0, "--ledger", "a.zip")
    assert {key for _, key in server.asked} == {None}
