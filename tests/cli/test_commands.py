import json
import re
import subprocess
from pathlib import Path

import click
import pytest

from cli import main
from ledger import limits
from tests.support.shared_data import FIXTURES, REPOSITORY, SHARED, needs_shared
from tests.support.workspace import GOOD_SCORE, STARTED, failed_log, files_under, good_log

NAMES = [name for section in main.COMMANDS.values() for name in section]


@pytest.mark.parametrize("name", NAMES)
def test_each_command_has_help_with_an_example_and_all_its_options_in_the_manual(workspace, name):
    assert f"evidence {name}" in workspace.run(name, "--help").out.partition("Example")[2]
    assert name in workspace.run("--help").out
    manual = (REPOSITORY / "docs" / "commands.md").read_text(encoding="utf-8")
    section = re.search(rf"^### {name}\n(.*?)(?=^#+ \w+\n|\Z)", manual, re.MULTILINE | re.DOTALL)[1]
    options = [each.opts[0] for each in main.evidence.get_command(None, name).params if isinstance(each, click.Option)]
    assert [
        option for option in options if option not in (*re.findall(r"--[\w-]+", section), "--ledger", "--json")
    ] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "absent.toml"], "absent.toml: No such file"),
        (["collect", "a", "log=good.log", "score=absent.json"], "absent.json: No such file"),
        (["collect", "a", "log=good.log", "score=broken.json"], "cannot read broken.json as json: line 1"),
        (["collect", "a", "log=broken.json"], "cannot read broken.json as vllm"),
        (["collect", "a", "log=empty"], "cannot read empty as vllm"),
        (["collect", "a", "log=."], "Is a directory"),
        (["collect", "aa", "log=good.log"], "unknown candidate 'aa'; the nearest is 'a'"),
        (["collect", "a", "scor=broken.json"], "no source 'scor'; the nearest is 'score'"),
        (["collect", "a", "host=good.log"], "no source 'host'"),
        (["collect", "a", "=good.log"], "neither a file nor ROLE=FILE"),
        (["collect", "a", "log=good.log", "log=good.log"], "given twice"),
        (["collect", "a"], "Missing argument"),
        (["gates", "b"], "unknown candidate"),
        (["gates", "--ledger", "absent"], "is not a ledger"),
        (["explain", "a", "engine.kv_tokens"], "the nearest is 'engine.kv_cache_tokens'"),
        (["explain", "broken.json", "/a"], "is not JSON"),
        (["retract", "abcdef12", "--reason", "why"], "no event has the id"),
        (["retract", "a run", "--reason", "why"], "does not name a run"),
        (["retract", "ab", "--reason", " "], "needs a reason"),
        (["retract", "ab", "--reason", "caf\udce9"], "not valid UTF-8"),
        (["log", "--kind", "\udce9"], "not valid UTF-8"),
        (["collect", "a", "log=~nobody-at-all/f"], "No such file"),
        (["put", "good.log", "absent"], "absent: No such file"),
        (["cat", "blake3:" + "0" * 64], "there is no object"),
        (["cat", "../ledger.json"], "does not name an object"),
        (["parse", "empty"], "empty is empty"),
        (["parse", "good.log", "--zone", "UTC"], "does not take it"),
        (["project", "--out", "good.log"], "good.log"),
        (["verify", "good.log"], "is not a ledger"),
        (["gate"], "No such command"),
    ],
    ids=lambda value: ascii(" ".join(value)) if isinstance(value, list) else "",
)
def test_bad_input_gets_one_line_and_changes_nothing(workspace, arguments, message):
    workspace.plan()
    for name, content in {"good.log": good_log(), "broken.json": '{"value": ', "empty": ""}.items():
        workspace.write(content, name)
    assert message in workspace.refused(*arguments)


def test_a_file_past_the_size_limit_is_refused_unread(workspace):
    workspace.plan()
    for role, size in (("log", limits.TEXT_BYTES), ("score", limits.JSON_BYTES)):
        with (workspace.folder / "huge").open("wb") as sparse:
            sparse.truncate(size + 1)
        assert f"larger than the limit of {size // limits.MIB:,} MiB" in workspace.refused(
            "collect", "a", f"{role}=huge"
        )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"kind": "x.a", "body": {', "not valid JSON"),
        ('{"kind": "x.a"}', "each line must be"),
        ('{"kind": "facts.observed", "body": {}}', "the kind 'facts.observed' is not"),
        ('{"kind": "x.a", "body": {"a": 1, "a": 2}}', "a key is repeated"),
        ('{"kind": "x.a", "body": {"a": NaN}}', "not a finite number"),
        ('{"kind": "x.a", "body": {"a": ' + "[" * 200 + "]" * 200 + "}}", "nested more than 100"),
    ],
    ids=range(6),
)
def test_append_names_the_bad_line_and_commits_none(workspace, line, message):
    refusal = workspace.refused("append", stdin='{"kind": "x.a", "body": {}}\n\n' + line)
    assert "standard input line 3: " in refusal
    assert message in refusal


def test_a_long_append_keeps_its_order_and_names_its_first_bad_line(workspace):
    lines = [f'{{"kind": "x.a", "body": {{"n": {n}}}}}\n' for n in range(70_000)]

    def append(given):  # in a process of its own, which has no threads and so shares the work out
        with workspace.start("append", workspace.write("".join(given))) as process:
            return process.communicate()[1], process.returncode

    before = files_under(workspace.ledger)
    error, code = append([*lines[:50_000], "{\n", *lines[50_000:], "[\n"])
    assert (code, "line 50001: not valid JSON" in error, files_under(workspace.ledger)) == (2, True, before)
    assert append(lines) == ("", 0)
    stored = [line for path in sorted(workspace.log_folder.glob("*.events")) for line in path.read_text().splitlines()]
    bodies = [json.loads(line.partition("\t")[2]) for line in stored[1:]]
    assert [body["data"]["n"] for body in bodies] == list(range(70_000))
    assert len({body["salt"] for body in bodies}) == 70_000
    with workspace.start("verify") as process:
        assert "70,001" in process.communicate()[0]
    assert process.returncode == 0


def test_append_put_cat_and_log(workspace):
    lines = '{"kind": "x.a", "body": {"n": 1}}\r\n\r\n{"kind": "x.b", "body": {"n": "\u2028"}}\r\n'.encode("utf-16")
    assert workspace.run("append", workspace.write(lines), "--json").json == {"events": 2}
    data = bytes(range(256)) * 5000
    first, second = workspace.run("put", workspace.write(data), workspace.write(b""), "--json").json["objects"]
    assert (workspace.run("cat", first[:15]).raw, workspace.run("cat", second.removeprefix("blake3:")).raw) == (
        data,
        b"",
    )
    assert [event["body"] for event in workspace.events("x.*")] == [{"n": 1}, {"n": "\u2028"}]
    kinds = [line.split()[3] for line in workspace.run("log").out.splitlines()]
    assert kinds == ["ledger.created", "x.a", "x.b", "object.stored", "object.stored"]


def test_output_into_a_closed_pipe_ends_quietly(workspace):
    workspace.run("append", stdin='{"kind": "x.a", "body": {}}\n' * 3000)
    with workspace.start("log") as process:
        assert "ledger.created" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141


def test_output_that_cannot_be_written_is_not_called_a_refusal(workspace):
    with Path("/dev/full").open("w") as full, workspace.start("put", workspace.write("x"), stdout=full) as process:
        assert process.stderr.read() == "error: no space is left for the output; whatever the command recorded stands\n"
    assert (process.returncode, len(workspace.events())) == (74, 2)


def test_the_ledger_is_the_option_else_the_variable_else_the_nearest(workspace, monkeypatch):
    owners = {
        name: workspace.run("init", "--ledger", name, "--json").json["owner"] for name in ("given", "named", "evidence")
    }
    (workspace.folder / "deep" / "evidence").mkdir(parents=True)
    top, workspace.folder = workspace.folder, workspace.folder / "deep"

    def owner(*arguments):
        return workspace.run(*arguments, "--json").json["owner"]

    assert owner("verify") == owners["evidence"]
    monkeypatch.setenv("EVIDENCE_LEDGER", str(top / "named"))
    assert owner("verify") == owners["named"]
    assert owner("verify", "--ledger", top / "given") == owner("--ledger", top / "given", "verify") == owners["given"]


def test_gates_exits_by_the_worst_verdict_asked_for(workspace):
    workspace.plan(STARTED + GOOD_SCORE + '[candidates.b]\nmodel = "b/b"\n[candidates.c]\nmodel = "c/c"')
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.collect(candidate="c", log=failed_log())
    assert [workspace.run("gates", *names, code=None).code for names in ("a", "ab", "abc", "")] == [0, 3, 1, 1]


def test_text_from_evidence_cannot_drive_the_terminal(workspace):
    workspace.plan("[gates.g]\nrequire = \"score.value == 'x'\"")
    run = workspace.collect(
        log=good_log().replace("CPU KV cache size", "\x1b]0;x\x07\x9b CPU KV cache size"),
        score={"value": "\x1b[2J\na: qualified"},
    )
    printed = [
        workspace.run("gates", code=1).out,
        workspace.run("explain", "a", "g").out,
        workspace.run("explain", "a", "engine.outcome").out,
    ]
    workspace.retract(run, "\x1b[1A\rall fine")
    for out in (*printed, workspace.run("gates", code=3).out, workspace.run("log").out):
        assert not re.search("[\x1b\x07\x9b\r]|^a: qualified", out, re.MULTILINE)


def test_explain_shows_the_cited_line_among_its_neighbours(workspace):
    workspace.plan()
    workspace.collect(log=good_log().replace("\n", "\r\n").encode("utf-16"))
    out = workspace.run("explain", "a", "engine.kv_cache_tokens").out
    assert re.findall(r"^  ([> ]) (\d+) \|", out, re.MULTILINE) == [
        (" ", "48"),
        (" ", "49"),
        (">", "50"),
        (" ", "51"),
        (" ", "52"),
    ]
    assert "KV cache size: 5,760 tokens" in out
    assert f"signed by {workspace.log_folder.name}" in out
    assert "tensor_parallel_size=1" in workspace.run("explain", "a", "engine.tensor_parallel").out


def test_explain_gives_a_failed_gates_cause_and_says_when_there_is_nothing(workspace):
    workspace.plan()
    workspace.collect(log=failed_log(), score={"valeu": 1})
    out = workspace.run("explain", "a", "started").out
    assert "engine.failure = 'kv_capacity'" in out
    assert "ValueError: To serve at least one request" in out
    assert workspace.run("explain", "a", "score.value", "--json", code=3).json["facts"] == []
    assert "not_run" in workspace.run("explain", "a", "good", code=3).out


def test_explain_walks_from_a_document_and_notices_an_edit(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 3})
    workspace.run("project", "--out", "out")
    path, pointer = "out/trial/gates.json", "/candidates/a/gates/good/state"
    told = workspace.run("explain", path, pointer, "--json").json
    assert (told["value"], [fact["value"] for fact in told["facts"]]) == ("failed", [3])
    assert "> /value | 3" in workspace.run("explain", path, pointer).out
    workspace.write((workspace.folder / path).read_text().replace('"failed"', '"passed"'), path)
    assert "says something else" in workspace.run("explain", path, pointer, code=1).out


@pytest.mark.parametrize(
    ("name", "format", "fact", "value"),
    [
        ("cache-256m.log", "vllm", "engine.kv_cache_tokens", 5760),
        ("cache-8m.log", "vllm", "engine.failure", "kv_capacity"),
        ("bench.json", "vllm-bench", "completed", 8),
        ("metrics.prom", "prometheus", "kv_cache_tokens", 5760),
    ],
)
def test_parse_recognises_a_file_and_needs_no_ledger(workspace, tmp_path, name, format, fact, value):
    workspace.folder = tmp_path
    told = workspace.run("parse", FIXTURES / name, "--json").json
    assert (told["format"], told["facts"][fact]["value"]) == (format, value)
    assert fact in workspace.run("parse", FIXTURES / name).out


def test_parse_counts_the_starts_and_prints_no_credential(workspace):
    log = failed_log() + good_log().replace("'port': 8471", "'middleware': 'Bearer abcdefghij0123456789', 'port': 8471")
    result = workspace.run("parse", workspace.write(log), "--json")
    assert (result.json["startups"], result.json["facts"]["engine.outcome"]["value"]) == (2, "ready")
    assert "abcdefghij" not in result.out


@needs_shared
def test_parse_recognises_every_public_sample(workspace):
    for entry in json.loads((SHARED / "data/engine-logs/expected.json").read_bytes()):
        told = workspace.run("parse", SHARED / "data/engine-logs" / entry["file"], "--json").json
        assert (told["format"], told["startups"]) == (entry["engine"], entry["startups"])
        assert {name: told["facts"][name]["value"] for name in entry["facts"]} == entry["facts"]
    for folder, format in (("vllm-bench", "vllm-bench"), ("lm-eval", "lm-eval"), ("metrics", "prometheus")):
        for path in (SHARED / "data/results" / folder).iterdir():
            assert workspace.run("parse", path, "--json").json["format"] == format
    for path in (SHARED / "data/telemetry").iterdir():
        result = workspace.run("parse", path, "--json", code=None)
        assert "--columns" in result.err if "noheader" in path.name else result.json["format"] == "nvidia-smi"


def test_no_fixture_names_the_machine_that_recorded_it():
    found = subprocess.run(["grep", "-rlE", "/(root|home|Users|work|opt)/", FIXTURES], capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (1, "")


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ([("a", 0, "00.000"), ("b", 0, "00.004"), ("a", 0, "01.000"), ("b", 0, "01.004")], 2),
        ([("a", 0, "00.000"), ("a", 1, "00.004")], 2),
        ([("a", 0, "00.000"), ("a", 1, "01.000"), ("a", 2, "02.000")], None),
    ],
    ids=["two hosts", "one poll", "row numbers"],
)
def test_gpus_are_counted_by_host_and_never_by_row_number(workspace, rows, count):
    lines = (f"{host}, {index}, 2026/01/01 10:00:{second}, 9 MiB\n" for host, index, second in rows)
    told = workspace.run(
        "parse", workspace.write("hostname, index, timestamp, memory.free [MiB]\n" + "".join(lines)), "--json"
    ).json
    assert told["facts"].get("gpu.count", {}).get("value") == count
