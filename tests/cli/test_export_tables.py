"""`evidence export` as CSV and SQLite, and the files that it will not replace."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from collectors.live.probes import registry
from collectors.live.probes.kinds import load
from evidence_ledger.base.handle import Handle
from evidence_ledger.publish import export
from tests.support.live import live_plan
from tests.support.load_records import level, lines_of, steady
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.timed import SERVER
from tests.support.workspace import CANDIDATE, MODEL, STARTED, failed_log, files_under, good_log, plan_text

NOTE = '[sources.note]\nformat = "json"\nfacts.text = { path = "$.text" }\n'


def rows_of(workspace, *arguments):
    return list(csv.DictReader(io.StringIO(workspace.run("export", *arguments).out, newline="")))


def asked(workspace, query, file="out.db"):
    with closing(sqlite3.connect(workspace.folder / file)) as connection:
        return connection.execute(query).fetchall()


def scored(workspace, *values):
    workspace.plan()
    return [workspace.collect(log=good_log(at), score={"value": value}) for at, value in enumerate(values)]


def test_every_fact_of_every_run_has_a_row_that_leads_to_its_event(workspace):
    scored(workspace, 11, 12.5)
    before = files_under(workspace.ledger)
    rows = export.facts(Handle(workspace.ledger, print))
    stated = [
        (event["body"]["run"], fact["name"], fact["value"], event["id"])
        for event in workspace.events("facts.observed")
        for fact in event["body"]["facts"]
    ]
    found = [(row["run"], row["fact"], row["value"], row["event"]) for row in rows]
    assert sorted(found, key=str) == sorted(stated, key=str)
    assert {(row["plan"], row["candidate"], row["verdict"], row["mode"]) for row in rows} == {
        ("trial", "a", "qualified", "asserted")
    }
    assert workspace.run("export", "--json").json["facts"] == rows
    assert len(rows_of(workspace)) == len(rows)
    assert files_under(workspace.ledger) == before


def test_a_retracted_failure_and_an_earlier_recipe_stay_in_sight(workspace):
    workspace.plan()
    earlier, old_id = workspace.collect(log=failed_log()), workspace.candidate()["id"]
    workspace.plan(candidate=CANDIDATE + 'env.A = "1"\n')
    workspace.retract(retracted := workspace.collect(log=failed_log(1)))
    good = workspace.collect(log=good_log(), score={"value": 11})
    keys = ("run", "candidate", "value", "retracted", "counts", "verdict", "current")
    assert [tuple(map(row.get, keys)) for row in rows_of(workspace, "a") if row["fact"] == "engine.outcome"] == [
        (retracted, "a", "failed", "true", "false", "qualified", "true"),
        (good, "a", "ready", "false", "true", "qualified", "true"),
        (earlier, f"a@{old_id[:8]}", "failed", "false", "true", "rejected", "false"),
    ]


def test_a_withdrawn_candidate_comes_with_its_plan_and_a_renamed_one_is_not_doubled(workspace):
    other = f'[candidates.b]\n{CANDIDATE}env.A = "1"\n'
    workspace.run("plan", workspace.write(plan_text() + other, "plan.toml"))
    workspace.collect(log=good_log())
    workspace.collect(candidate="b", log=failed_log())
    workspace.run("plan", workspace.write(plan_text().replace("candidates.a", "candidates.c"), "plan.toml"))
    outcomes = [row for row in rows_of(workspace, "trial") if row["fact"] == "engine.outcome"]
    assert [(row["candidate"][:2], row["value"]) for row in outcomes] == [("b@", "failed"), ("c", "ready")]


def test_two_names_for_one_recipe_each_have_its_runs(workspace):
    workspace.run("plan", workspace.write(plan_text() + f"[candidates.b]\n{CANDIDATE}", "plan.toml"))
    run = workspace.collect(log=failed_log())
    workspace.run("export", "--out", "out.db")
    outcomes = "SELECT candidate, run, value FROM facts WHERE fact = 'engine.outcome' ORDER BY candidate"
    assert asked(workspace, outcomes) == [("a", run, "failed"), ("b", run, "failed")]


def test_of_a_fact_that_the_log_and_the_server_state_one_row_counts(workspace):
    rows = [row for row in rows_of(workspace, "--ledger", FIXTURES / "live-run") if row["fact"] == "engine.version"]
    assert [(row["source"], row["counts"]) for row in rows] == [("log", "true"), ("server", "false")]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "  =1", "\uff1d1"])
def test_no_cell_is_a_formula_and_a_negative_number_stays_one(workspace, text):
    workspace.plan(STARTED + NOTE)
    workspace.collect(log=good_log(), score={"value": -2.5}, note={"text": text})
    out = workspace.run("export").out.partition("\n")[2]
    values = {row[3]: row[4] for row in csv.reader(io.StringIO(out, newline=""), quoting=csv.QUOTE_NONNUMERIC)}
    assert (values["note.text"], values["score.value"]) == (f"'{text}", -2.5)
    assert values["requested.override_generation_config"] == '{"temperature": 0}'


def test_no_formula_starts_where_a_spreadsheet_parts_cells_at_semicolons_or_tabs(workspace):
    workspace.plan(STARTED + NOTE)
    for at, text in enumerate(['a;=1;"@b\t+c\n -d', ["a;=1"]]):
        workspace.collect(log=good_log(at), note={"text": text})
    found = [row["value"] for row in rows_of(workspace) if row["fact"] == "note.text"]
    assert found == ["a;'=1;'\"@b\t'+c\n' -d", '["a;\'=1"]']


def test_the_database_keeps_numbers_and_text_apart_and_its_keys_hold(workspace):
    workspace.plan(STARTED + NOTE)
    texts = ["0.10", "1234e567", "'); DROP TABLE facts; --"]
    for at, (value, text) in enumerate(zip([100, 9, 10.5], texts, strict=True)):
        workspace.collect(log=good_log(at), score={"value": value}, note={"text": text})
    workspace.run("export", "--out", "out.db")
    numbers = "SELECT value FROM facts WHERE fact = 'score.value' AND value > 9 ORDER BY value"
    assert asked(workspace, numbers) == [(10.5,), (100,)]
    assert asked(workspace, "SELECT value FROM facts WHERE fact = 'note.text' ORDER BY id") == [(t,) for t in texts]
    assert asked(workspace, "PRAGMA foreign_key_check") == []
    assert {row[2] for row in asked(workspace, "PRAGMA foreign_key_list(facts)")} == {"runs"}


def test_the_figures_leave_out_retracted_runs_and_those_of_another_model(workspace):
    workspace.retract(scored(workspace, 1, 10, 40, 20, 11)[0])
    figure = "SELECT runs, median, min, max FROM figures WHERE fact = 'score.value'"
    workspace.run("export", "--out", "out.db")
    assert asked(workspace, figure) == [(4, 15.5, 10, 40)]
    assert asked(workspace, "SELECT verdict, runs, retracted_runs, failed_gates FROM verdicts") == [
        ("qualified", 4, 1, None)
    ]
    workspace.collect(log=good_log(7), score={"value": 30})
    workspace.collect(log=good_log(8).replace("SmolLM2", "Other"), score={"value": 99})
    workspace.run("export", "--out", "out.db")
    assert asked(workspace, figure) == [(5, 20, 10, 40)]
    assert asked(workspace, "SELECT verdict, failed_gates FROM verdicts") == [("rejected", "identity")]


def test_a_result_that_was_collected_twice_is_in_the_figures_once(workspace):
    scored(workspace, 10, 40)
    workspace.collect(log=good_log(5), score={"value": 40})
    workspace.run("export", "--out", "out.db")
    assert asked(workspace, "SELECT runs, median FROM figures WHERE fact = 'score.value'") == [(2, 25)]


@pytest.mark.parametrize("gate", ["", '[gates.whole]\nrequire = ["bench.failed == 0"]\n'], ids=["ungated", "gated"])
def test_the_speed_of_the_requests_that_survived_is_no_figure(workspace, gate):
    workspace.plan(f'[sources.bench]\nformat = "vllm-bench"\n{STARTED}{gate}')
    whole = json.loads((FIXTURES / "bench.json").read_text())
    bench = {key: value for key, value in whole.items() if not isinstance(value, list)}
    workspace.collect(log=good_log(), bench=bench | {"num_prompts": bench["completed"] + 9, "failed": 9})
    workspace.run("export", "--out", "out.db")
    where = "WHERE fact = 'bench.median_ttft_ms' AND caveat LIKE '%failed%'"
    assert asked(workspace, f"SELECT runs, median, left_out FROM figures {where}") == [(0, None, 1)]
    assert asked(workspace, f"SELECT count(*) FROM facts {where}") == [(1,)]


def test_the_load_curve_has_a_row_for_each_level(workspace):
    probe = '[probes.load]\nkind = "load"\nconcurrency = [2, 10]\nrequests = 12\ninput_tokens = 64\noutput_tokens = 4\n'
    server = f'command = {[*SERVER, "--port", "{port}"]}\nenv.PYTHONPATH = "{REPOSITORY}"\n'
    gate = '[gates.whole]\nrequire = ["load.failed == 0"]\n'
    plan = f'name = "trial"\n[candidates.a]\nmodel = "{MODEL}"\n{server}{probe}{gate}'
    workspace.run("run", workspace.write(plan, "plan.toml"), code=None)
    workspace.run("export", "--out", "out.db")
    curve = "SELECT axis, level, planned, ttft_ms_p95 > 0 FROM load_curves WHERE counts"
    assert asked(workspace, curve) == [("concurrency", 2, 12, 1), ("concurrency", 10, 12, 1)]


def test_a_level_at_which_the_client_was_the_limit_gives_no_figure(workspace, monkeypatch):
    levels = level(1, steady()), level(2, steady(), cpu_percent=99)
    monkeypatch.setitem(
        registry.KINDS, "load", registry.Kind(load.inputs, lambda probe, _: (each for each in lines_of(probe, *levels)))
    )
    probe = (
        '[probes.load]\nkind = "load"\nconcurrency = [1, 2]\nrequests = 100\ninput_tokens = 64\noutput_tokens = 11\n'
    )
    workspace.run("run", live_plan(workspace, STARTED + probe), code=None)
    workspace.run("export", "--out", "out.db")
    figures = "SELECT median, caveat LIKE '%client%' FROM figures WHERE fact LIKE 'load.c_.ttft_ms.p50' ORDER BY fact"
    assert asked(workspace, figures) == [(50, None), (None, 1)]


def test_no_credential_and_no_text_of_a_redacted_file_is_exported(workspace):
    key = "sk-" + "a1B2" * 8
    workspace.run("run", live_plan(workspace, options=["--api-key", key]))
    workspace.run("export", "--out", "out.db")
    assert key.encode() not in (workspace.folder / "out.db").read_bytes() + workspace.run("export").raw

    workspace.plan(STARTED + NOTE, name="other")
    workspace.collect(candidate="other/a", log=good_log(), note={"text": "a private prompt"})
    assert "a private prompt" in workspace.run("export").out
    [run] = workspace.candidate("other/a")["runs"]
    workspace.run("redact", run["sources"]["note"]["object"], "--reason", "private", "--yes")
    assert "a private prompt" not in workspace.run("export").out


@pytest.mark.parametrize("name", ["out.csv", "out.db", "out.sh", "out.yaml"])
def test_a_bundle_gives_the_same_bytes_and_they_replace_an_earlier_export(workspace, name):
    scored(workspace, 11)
    workspace.run("export", "--out", name)
    first = (workspace.folder / name).read_bytes()
    workspace.run("bundle", "a", "--out", "a.zip")
    workspace.collect(log=good_log(5), score={"value": 1})
    workspace.run("export", "--out", name)
    assert (workspace.folder / name).read_bytes() != first
    workspace.run("export", "--ledger", "a.zip", "--out", name)
    assert (workspace.folder / name).read_bytes() == first


def test_a_file_with_the_users_own_work_is_never_replaced(workspace):
    scored(workspace, 11)
    for name in ("added.db", "noted.db", "open.db", "edited.yaml"):
        workspace.run("export", "--out", name)
    for name in ("added.db", "own.db"):
        asked(workspace, "CREATE TABLE mine (a)", name)
    asked(workspace, "ALTER TABLE runs ADD COLUMN note", "noted.db")
    workspace.write("", "open.db-wal")
    workspace.write((workspace.folder / "edited.yaml").read_text().replace("8000", "80"), "edited.yaml")
    workspace.write("a,b\n", "own.csv")
    before = files_under(workspace.folder)
    for name, said in {
        "added.db": "or was edited",
        "noted.db": "or was edited",
        "own.db": "it is no export",
        "own.csv": "it is no export",
        "open.db": "seems to be open",
        "edited.yaml": "or was edited",
        "plan.toml": "such as a plan",
        "evidence/x.csv": "the ledger",
    }.items():
        assert said in workspace.refused("export", "--out", name)
    assert files_under(workspace.folder) == before


def test_a_place_that_cannot_be_written_is_named(workspace):
    workspace.plan()
    with mock.patch.object(export.outputs, "write_file", side_effect=PermissionError(13, "Permission denied")):
        assert "may not write out.csv" in workspace.refused("export", "--out", "out.csv")


def test_what_cannot_be_exported_is_said_in_one_line(workspace):
    assert "no plan yet" in workspace.refused("export")
    workspace.plan()
    assert "add --out" in workspace.refused("export", "--format", "sqlite")
    assert "unknown candidate" in workspace.refused("export", "b")
    workspace.run("export", "--out", "out.db")
    assert asked(workspace, "SELECT verdict, runs, open_gates IS NULL FROM verdicts") == [("incomplete", 0, 0)]
