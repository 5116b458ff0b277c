import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.parsers.plans import toml_plan
from collectors.plans import checks
from ledger.errors import InputError
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, files_under, plan_text

LIVE = CANDIDATE + 'command = ["vllm", "serve"]\n'
TASK = 'kind = "task"\ncommand = ["true"]\noracle = ["true"]\n'


def changed(old, new):
    assert old in plan_text()
    return plan_text().replace(old, new, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changed("model =", "modle ="), "candidates.a.modle: unknown key; the nearest is 'model'"),
        (changed("require", "Require"), "gates.started.Require: unknown key; the nearest is 'require'"),
        (changed("[gates.good]", "[gate.good]"), "gate: unknown key; the nearest is 'gates'"),
        (changed("{ path", "{ pth"), "sources.score.facts.value.pth: unknown key; the nearest is 'path'"),
        (
            plan_text(candidate=CANDIDATE + "hardware.gpus_count = 1"),
            "hardware.gpus_count: unknown key; the nearest is 'gpu_count'",
        ),
        (
            plan_text(STARTED + '[probes.p]\nkind = "chat"\ncases = [{ promt = "?" }]'),
            "probes.p.cases.0.promt: unknown key; the nearest is 'prompt'",
        ),
        (plan_text(STARTED + '[probes.p]\nkind = "talk"'), "probes.p.kind: it must be chat, needle"),
        (plan_text(candidate=""), "candidates.a.model: this key is required"),
        (plan_text(STARTED + 'runs = "2"'), "gates.started.runs: it must be a valid integer"),
        (plan_text(STARTED + "runs = 0"), "gates.started.runs: it must be greater than 0"),
        (changed("[candidates.a]", '[candidates."../a"]'), "candidates.../a: a name is"),
        (plan_text(name="-x"), "name: a name is"),
        (changed('"$.value" }', '"$.value", take = "median" }'), "facts.value.take: it must be one, count"),
        (changed("$.value", "value["), "sources.score.facts.value.path:"),
        (changed('"json"', '"jsno"'), "sources.score.format: unknown format 'jsno'; the nearest is 'json'"),
        (changed('"json"', '"vllm"'), "'vllm' serves only the role 'log'"),
        (changed('"json"', '"json"\nzone = "UTC"'), "sources.score.zone: the format 'json' does not take it"),
        (plan_text(STARTED + '[sources.engine]\nformat = "json"'), "sources.engine: that name is taken"),
        (plan_text(candidate=CANDIDATE + 'engine = "vlm"'), "unknown engine 'vlm'; the nearest is 'vllm'"),
        (plan_text(candidate=CANDIDATE + 'rollback = "a"'), "rollback: it must name another candidate"),
        (
            plan_text(candidate=CANDIDATE + "expect.engine.dtyp = 1"),
            "expect: nothing in the plan produces 'engine.dtyp'",
        ),
        (plan_text(candidate=CANDIDATE + "settings = { a-b = 1, a_b = 2 }"), "gives 'a_b' twice"),
        (plan_text(candidate=CANDIDATE + f"settings.seed = {2**53}"), "write it as text"),
        (plan_text(STARTED + '[candidates.A]\nmodel = "m"'), "only in letter case"),
        (changed("score.value >=", "score.valu >="), "produces 'score.valu'; the nearest is 'score.value'"),
        (changed("score.value >=", "host.peak_ram_gib <="), "nothing in the plan produces 'host.peak_ram_gib'"),
        (changed(">= 10", "== 0.29.0"), "put it in quotes"),
        (changed(">= 10", ">= 131,072"), "without commas or units"),
        (changed(">= 10", ">= score.value"), "compared with itself"),
        (changed("'ready'", "'Ready'"), "can be compared with 'ready', 'failed'"),
        (changed('["started"]', '["start"]'), "gates.good.after: unknown gate 'start'; the nearest is 'started'"),
        (plan_text(STARTED + 'after = "good"' + GOOD_SCORE), "gates wait for each other"),
        (plan_text(STARTED + "advisory = true"), "no required gate"),
        (plan_text(""), "no required gate"),
        (plan_text("[gates.g]\nrequire = []"), "gates.g.require:"),
        (changed("[gates.good]", "[gates.identity]"), "built in"),
        (plan_text(STARTED + f"[probes.t]\n{TASK}"), "no candidate has a `command`"),
        (plan_text(STARTED + f"[probes.t]\n{TASK}[probes.u]\n{TASK}", LIVE), "probes.u.cold: only one task"),
        (plan_text(STARTED + '[probes.p]\nkind = "chat"\ncases_file = "absent.jsonl"', LIVE), "absent.jsonl"),
        (
            changed("[gates.good]", "[gates.good"),
            "not valid TOML: Expected ']' at the end of a table declaration (at line",
        ),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("# " + "x" * 2**20, "larger than the limit"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_is_named_with_its_key(workspace, text, message):
    assert message in workspace.refused("plan", workspace.write(text, "plan.toml"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("# caf\xe9\n" + text).encode("cp1252"),
        lambda text: text.replace('"json"', '"JSON"').replace('["started"]', '"started"').encode(),
    ],
)
def test_a_plan_as_people_save_it_is_the_same_plan(workspace, saved):
    workspace.run("plan", workspace.write(saved(plan_text())))
    assert "unchanged" in workspace.plan().out
    workspace.run("verify", "--deep")


def test_a_plan_that_could_qualify_a_crash_or_has_twins_is_warned_of(workspace):
    assert "a server that crashed could be qualified" in workspace.plan('[gates.g]\nrequire = "score.value > 1"').err
    assert "a and b are one recipe" in workspace.plan(STARTED + f"[candidates.b]\n{CANDIDATE}").err


def test_a_source_may_have_a_dot_in_its_name(workspace):
    workspace.plan(
        STARTED + '[sources."score.v2"]\nformat = "json"\nfacts.n.path = "$.n"\n[gates.g]\nrequire = "score.v2.n > 1"'
    )
    workspace.collect(**{"score.v2": {"n": 0}})
    assert workspace.states()["g"] == "failed"


VALUES = [
    "1",
    "-1",
    "1.5",
    "nan",
    "true",
    '""',
    '"x"',
    "[]",
    "[1]",
    '["x"]',
    "{}",
    "{ a = 1 }",
    "2026-01-01",
    "[{ a = 1 }]",
]
KEYS = [
    *(
        f"candidates.b.{key}"
        for key in ("engine", "settings", "expect", "env", "hardware", "command", "gpus", "url", "port")
    ),
    *(f"sources.s.{key}" for key in ("format", "facts", "facts.f", "facts.f.path", "since", "devices", "columns")),
    *(f"probes.p.{key}" for key in ("kind", "cases", "depths")),
    *("gates.g", "gates.g.require", "gates.g.after", "sources.s", "probes", "run_mode", "candidates.b"),
]


@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=3))
def test_no_value_in_any_place_does_worse_than_a_one_line_refusal(keys):
    base = 'name = "n"\ncandidates.a.model = "m"\ngates.s.require = "engine.outcome == \'ready\'"\n'
    text = base + "".join(f"{key} = {value}\n" for key, value in keys.items())
    try:
        plan = toml_plan.parse(text.encode())
        checks.check(plan)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(plan.candidates["a"].id) == 64


@pytest.mark.parametrize(
    "keys",
    [
        'entrypoint = ["vllm", "serve", "--api-key", # the key\n  "abcdefgh12345678"]',
        'entrypoint = ["vllm", "serve", "--api-key"]\ncommand = ["abcdefgh12345678"]',
    ],
)
def test_a_key_that_only_the_entrypoint_shows_to_be_one_is_masked(workspace, keys):
    workspace.plan(candidate=f'model = "m"\nimage = "i"\n{keys}')
    assert [name for name, data in files_under(workspace.ledger).items() if b"abcdefgh" in data] == []


@pytest.mark.parametrize(
    "keys",
    [
        'command = ["ssh", "node", "HF_TOKEN=$HF_TOKEN vllm serve m --max-model-len %d"]',
        'image = "i"\nentrypoint = ["bash", "-c"]\ncommand = ["HF_TOKEN=abcdefgh12345678 ./serve.sh %d"]',
        'image = "i"\nentrypoint = ["proxy", "--api-key", "abcdefgh12345678"]\ncommand = ["serve", "%d"]',
    ],
)
def test_what_follows_a_credential_stays_in_the_recipe(workspace, keys):
    ids = set()
    for context in (512, 4096):
        workspace.plan(candidate=f'model = "m"\n{keys % context}')
        ids.add(workspace.candidate()["id"])
    assert len(ids) == 2
    assert [name for name, data in files_under(workspace.ledger).items() if b"abcdefgh" in data] == []
