"""`collect` of files without roles, from standard input, and compressed."""

import gzip
import io

import pytest
from xopen import xopen

from evidence_ledger import Ledger
from ledger import limits
from tests.collectors.parsers.telemetry.test_nvidia_smi import CLEAN
from tests.support.shared_data import FIXTURES
from tests.support.workspace import GOOD_SCORE, STARTED, good_log

BENCH = FIXTURES / "bench.json"


def sources(*roles, format="vllm-bench"):
    return "".join(f'[sources.{role}]\nformat = "{format}"\n' for role in roles) + STARTED + GOOD_SCORE


def roles_of(workspace, *files, **options):
    [run] = workspace.run("collect", "a", *files, "--json", **options).json["runs"].values()
    return {role: file["object"] for role, file in run.items()}


def packed(text, format):
    stream = io.BytesIO()
    stream.close = lambda: None
    with xopen(stream, "wb", format=format, threads=0) as file:
        file.write(text.encode())
    return stream.getvalue()


def test_each_file_gets_the_role_of_its_format(workspace):
    workspace.plan(sources("speed"))
    files = [BENCH, workspace.write({"value": 11}, "run=0.json"), workspace.write(CLEAN), workspace.write(good_log())]
    assert list(roles_of(workspace, *files)) == ["speed", "score", "gpu", "log"]
    assert workspace.states()["good"] == "passed"


def test_of_two_sources_in_one_format_the_name_or_the_other_files_decide(workspace):
    workspace.plan(sources("short", "long"))
    assert "could be short or long" in workspace.refused("collect", "a", BENCH)
    assert list(roles_of(workspace, workspace.write(BENCH.read_bytes(), "Long.json"))) == ["long"]
    other = workspace.write(BENCH.read_bytes().replace(b"20261225", b"20261226"))
    assert list(roles_of(workspace, BENCH, f"long={other}")) == ["long", "short"]


def test_plain_json_goes_to_the_source_that_selects_from_it(workspace):
    workspace.plan('[sources.done]\nformat = "json"\nfacts.count = { path = "$.completed" }\n' + STARTED)
    assert list(roles_of(workspace, BENCH, workspace.write({"value": 1}))) == ["done", "score"]
    assert "selects anything" in workspace.refused("collect", "a", workspace.write({"model": "m", "other": 1}))


def test_what_has_no_certain_role_is_refused(workspace):
    workspace.plan()
    log = workspace.write(good_log())
    for files, said in (
        ([log, workspace.write(good_log(1))], "both have the role 'log'"),
        ([FIXTURES / "metrics.prom"], 'format = "prometheus"'),
        ([workspace.write("hello")], "cannot tell what"),
        (["-"], "standard input is empty"),
        (["-", "log=-"], "only once"),
        (["."], "new --from"),
        (["lgo=" + log], "the nearest is 'log'"),
        (["absent.log"], "absent.log"),
    ):
        assert said in workspace.refused("collect", "a", *files)


@pytest.mark.parametrize("format", ["gz", "zst", "xz", "bz2"])
def test_a_compressed_file_is_the_same_evidence_with_its_credentials_masked(workspace, format):
    workspace.plan()
    text = good_log() + "HF_TOKEN=hf_" + "aB3" * 12 + "\n"
    stored = roles_of(workspace, workspace.write(packed(text, format), f"vllm.log.{format}"))["log"]
    assert workspace.run("cat", stored).out == good_log() + "HF_TOKEN=[masked]\n"
    for same in (workspace.write(text), workspace.write(packed(text, format), "no-ending"), "-", "log=-"):
        assert not workspace.run("collect", "a", same, "--json", stdin=text).json["changed"]
    assert workspace.run("parse", f"vllm.log.{format}", "--json").json["format"] == "vllm"
    assert "a run's evidence" in workspace.refused("report", "--out", f"vllm.log.{format}")
    for damaged in (packed(text, format)[:-9], text):
        assert "cannot unpack" in workspace.refused("collect", "a", f"log={workspace.write(damaged, f'bad.{format}')}")


def test_the_limit_is_on_what_a_file_unpacks_to(workspace):
    workspace.plan()
    bomb = gzip.compress(b'{"value": "') + gzip.compress(b"\n" * 64 * limits.MIB) * 5
    assert "larger than the limit of 256 MiB" in workspace.refused("collect", "a", f"score={workspace.write(bomb)}")


def test_python_takes_files_without_roles_too(workspace):
    workspace.plan()
    log, score = (workspace.folder / workspace.write(each) for each in (good_log(), {"value": 11}))
    Ledger(workspace.ledger).collect("a", log, score=score)
    assert workspace.verdict() == "qualified"
