"""What the commands print about a large campaign: short lines, rounded figures and plain words."""

import ast
import json
import re

import pytest

from cli.main import COMMANDS
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import MODEL, REVISION, Workspace, failed_log, good_log

LONGEST = 450
PACKAGES = ("cli", "evidence_ledger", "collectors", "projections", "ledger", "store")
PRIVATE_WORDS = re.compile(
    r"\b(asserted|silent|doubts?|disregarded|counts? for nothing|binding gates?|pin file|tombstones?|rival"
    r"|not settled|to be had|logs' heads)\b",
)
COMPILATION = json.dumps({"cudagraph_capture_sizes": [*range(8, 520, 8)], "mode": 3})
PLAN = """
name = "tuning"
objective = {{ minimize = "score.ttft_ms" }}

[defaults]
model = "{model}"
baseline = "current"
env = {{ NCCL_IB_HCA = "{devices}" }}

[candidates.current]
settings = {{ dtype = "float32" }}

[candidates.grid]
command = '''docker run --rm --runtime nvidia --gpus all --ipc host --shm-size 16g --ulimit memlock=-1
  --ulimit stack=67108864 -v /srv/models/huggingface:/root/.cache/huggingface -v /srv/cache/vllm:/root/.cache/vllm
  -e VLLM_LOGGING_LEVEL=INFO -e VLLM_WORKER_MULTIPROC_METHOD=spawn -p {{port}}:8000 vllm/vllm-openai:{tag}
  --model {model} --revision {revision} --dtype float32 --tensor-parallel-size 2 --gpu-memory-utilization {memory}
  --enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3 --enable-prefix-caching
  --compilation-config '{compilation}' --max-num-seqs {{seqs}} --max-num-batched-tokens {{batch}} {more}'''
matrix = {{ seqs = {seqs}, batch = [1024, 2048, 4096, 8192, 16384] }}

[sources.score]
format = "json"
facts.ttft_ms = {{ path = "$.ttft_ms" }}

[gates.started]
require = ["engine.outcome == 'ready'"]

[gates.fast]
after = ["started"]
require = ["score.ttft_ms <= {limit}"]

[gates.no_slower]
advisory = true
require = ["score.ttft_ms <= 1.05 * baseline.score.ttft_ms"]
"""
FIRST = {
    "model": MODEL,
    "revision": REVISION,
    "tag": "v0.11.0",
    "memory": 0.9,
    "compilation": COMPILATION,
    "more": "",
    "seqs": [*range(8, 88, 8)],
    "limit": 400,
    "devices": ",".join(f"mlx5_{number}:1" for number in range(32)),
}
AMENDED = FIRST | {
    "tag": "v0.12.0",
    "memory": 0.95,
    "compilation": COMPILATION.replace(" 256,", ""),
    "more": "--enforce-eager",
    "seqs": [*range(8, 104, 8)],
    "limit": 500,
}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """By a short name, what each command printed about a matrix of fifty cells that was amended after its runs."""
    workspace, said = Workspace(tmp_path_factory.mktemp("readable")), {}

    def run(name, *arguments):
        result = workspace.run(*arguments, code=None)
        assert result.code != 2, result.err
        said[name] = result.out + result.err

    run("init", "init")
    run("plan", "plan", workspace.write(PLAN.format(**FIRST), "plan.toml"))
    for start, ttft_ms in enumerate((499.99871, 431.1196215)):
        workspace.collect(candidate="current", log=good_log(start), score={"ttft_ms": ttft_ms})
    workspace.collect(candidate="grid-16-1024", log=failed_log())
    run("pin", "verify", "--pin", "seen.pin")
    run("base", "bundle", "grid-*", "--out", "base.zip")
    run("amend", "plan", workspace.write(PLAN.format(**AMENDED), "plan.toml"))
    log, score = workspace.write(good_log(2)), workspace.write({"ttft_ms": 500.04})
    run("collect", "collect", "grid-8-1024", f"log={log}", f"score={score}")
    for format in ("table", "markdown", "junit"):
        run(format, "gates", "current", "grid-8-1024", "grid-16-1024", "--format", format)
    run("changes", "gates", "grid-8-1024", "--format", "markdown", "--base", "base.zip")
    run("status", "status", "--since", "seen.pin")
    run("compare", "compare", "current", "grid-8-1024")
    run("cells", "compare", "grid-8-1024", "grid-16-2048")
    run("check", "check", "current", "--log", FIXTURES / "cache-8m.log")
    run("explain", "explain", "grid-8-1024", "fast")
    run("explain identity", "explain", "grid-8-1024", "identity")
    run("explain a fact", "explain", "current", "score.ttft_ms")
    run("json", "gates", "current", "--json")
    run("parse", "parse", FIXTURES / "bench.json")
    run("dry run", "run", "plan.toml", "grid-*", "--dry-run")
    run("log", "log")
    run("bundle", "bundle", "grid-8-1024", "--out", "one.zip")
    run("of a bundle", "verify", "one.zip", "--deep")
    run("--help", "--help")
    for command in (name for section in COMMANDS.values() for name in section):
        run(f"{command} --help", command, "--help")
    return said


def test_no_line_is_long(printed):
    longest = {name: max(text.splitlines(), key=len) for name, text in printed.items()}
    assert {name: line for name, line in longest.items() if len(line) > LONGEST} == {}


def test_no_private_word_is_printed(printed):
    assert {
        name: found for name, text in printed.items() if name != "json" and (found := PRIVATE_WORDS.findall(text))
    } == {}


def test_no_sentence_in_the_source_has_a_private_word():
    """A campaign reaches few of the messages. What a parser notes is stored, and keeps the words that it had."""
    found = []
    for path in (path for package in PACKAGES for path in (REPOSITORY / package).rglob("*.py")):
        if "parsers" not in path.parts and PRIVATE_WORDS.search(source := path.read_text()):
            nodes = [*ast.walk(ast.parse(source))]
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
            found += [each for each in texts if isinstance(each, str) and " " in each and PRIVATE_WORDS.search(each)]
    assert found == ["binding gate"]  # the unit of a gate's result in evaluation.json, which programs read


def test_an_amendment_shows_the_words_that_changed_once_for_all_cells(printed):
    rows = [re.split("  +", line.strip()) for line in printed["amend"].splitlines() if line.startswith("  ")]
    cells, added = "command of grid-8-1024 and 49 more", (f"grid-{s}-{1024 << n}" for s in (88, 96) for n in range(5))
    assert rows == [
        ["candidates", f"added: {', '.join(added)}"],
        [cells, "vllm/vllm-openai:v0.11.0 -> vllm/vllm-openai:v0.12.0"],
        [cells, "--gpu-memory-utilization 0.9 -> --gpu-memory-utilization 0.95"],
        [
            cells,
            "--compilation-config ...240, 248, 256, 264, 272, ... -> --compilation-config ...240, 248, 264, 272, ...",
        ],
        [cells, "added: --enforce-eager"],
        ["gates.fast.require", '["score.ttft_ms <= 400"] -> ["score.ttft_ms <= 500"]'],
    ]
    for name in ("table", "status"):
        assert printed[name].count("added: --enforce-eager") == 1
    for name in ("markdown", "changes"):
        assert printed[name].count(f"{cells} changed: [withheld]") == 1


def test_cells_that_still_have_no_verdict_share_a_row_since_a_checkpoint(printed):
    rows = [re.split("  +", line.strip()) for line in printed["status"].splitlines() if "  ->  " in line]
    assert rows == [
        ["tuning/current", "rejected", "->", "qualified"],
        ["tuning/grid-8-1024", "incomplete", "->", "rejected", "with another recipe"],
        ["tuning/grid-8-2048 and 47 more", "incomplete", "->", "incomplete", "with another recipe"],
        ["tuning/grid-16-1024", "rejected", "->", "incomplete", "with another recipe"],
        ["tuning/grid-88-1024 and 9 more", "absent", "->", "incomplete"],
    ]


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("table", "score.ttft_ms is 500.04 ms, needs <= 500 ms\n"),
        ("table", "score.ttft_ms is 431 ms, needs <= 500 ms (2 runs met it, and this is the latest)\n"),
        ("table", "  from files you collected: log, score\n"),
        ("markdown", "2 collected runs;"),
        ("status", "current has the lowest score.ttft_ms of those that qualify: 466 ms, over 2 runs"),
        ("explain", "score.ttft_ms = 500.04 ms\n"),
        ("explain a fact", "score.ttft_ms = 431 ms (exactly 431.1196215)\n"),
        ("explain a fact", "score.ttft_ms = 499.999 ms (exactly 499.99871)\n"),
        ("check", "qualified with 0.25 GiB, now 0.01 GiB\n"),
        ("parse", " 2,169 ms\n"),
    ],
)
def test_figures_are_rounded_with_units_and_runs_are_named_plainly(printed, command, text):
    assert text in printed[command]


def test_a_long_reason_is_cut_short_and_explain_has_all_of_it(printed):
    assert re.search(r"; \d+ more, which `evidence explain` shows", printed["markdown"])
    assert "more, which" not in printed["explain identity"]
    assert "requested.max_num_batched_tokens was not given, needs 1,024" in printed["explain identity"]


def test_json_keeps_every_digit(printed):
    runs = json.loads(printed["json"])["candidates"]["current"]["gates"]["fast"]["runs"]
    assert [run["checks"][0]["value"] for run in runs] == [499.99871, 431.1196215]


def test_a_bundle_does_not_count_the_baseline_that_it_holds_as_left_out(printed):
    for name in ("bundle", "of a bundle"):
        assert "leaves out 59 other candidates, with 1 run: tuning/grid-16-1024 (1 run)" in printed[name]
