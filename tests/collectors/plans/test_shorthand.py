"""`[defaults]`, `matrix`, commands in one string, and placeholders."""

import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.parsers.plans import command_text, toml_plan
from collectors.plans import checks, reading
from ledger.errors import InputError
from tests.support import live
from tests.support.pages import blocks
from tests.support.shared_data import REPOSITORY
from tests.support.workspace import STARTED, files_under

SERVE = ["vllm", "serve", "{model}", "--port", "{port}"]
TASK = '[probes.p]\nkind = "task"\noracle = ["true"]\n'


def plan_of(text, top=""):
    return f'name = "t"\n{top}\n{text}\n{STARTED}'


def one(keys):
    return plan_of(f'[candidates.g]\nmodel = "o/m"\n{keys}')


def candidates(text):
    return toml_plan.parse(text.encode()).candidates


def test_a_cell_is_the_candidate_that_is_written_out():
    short = plan_of("""
[defaults]
model = "o/m"
hardware = "H100"
env = { A = 1, B = "default" }
settings = { max-num-seqs = 1, seed = 0 }
expect.engine.dtype = "float16"
[candidates.g]
command = "C={on} vllm serve {model} --port {port} --x={seqs} --y {words} --z '{\\"a\\":{on}}'"
matrix = { seqs = [16, 64], on = true, words = ["a b"], gpus = 2 }
hardware.gpu_count = "{gpus}"
env = { B = "{seqs}" }
settings = { max_num_seqs = "{seqs}", label = "n{seqs}", deep = { on = "{on}" } }
expect = { "engine.max_model_len" = "{seqs}" }""")
    long = one(f"""
command = {json.dumps([*SERVE, "--x=64", "--y", "a b", "--z", '{"a":true}'])}
hardware = {{ gpu = "H100", gpu_count = 2 }}
env = {{ A = "1", B = "64", C = "true" }}
settings = {{ max_num_seqs = 64, seed = 0, label = "n64", deep = {{ on = true }} }}""")
    cell = candidates(short)["g-64-true-a-b-2"]
    assert cell.id == candidates(long)["g"].id
    assert cell.expect == {"engine.dtype": "float16", "engine.max_model_len": 64}
    assert cell.matrix == {"seqs": 64, "on": True, "words": "a b", "gpus": 2}


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ("[0.9, 1.0, -1, 1e-5]", ["g-0.9", "g-1.0", "g--1", "g-1e-05"]),
        ("[true, false, 1]", ["g-true", "g-false", "g-1"]),
        ('["Qwen/Qwen3-8B", "../a b", ""]', ["g-Qwen-Qwen3-8B", "g-a-b", "g-none"]),
        ("16", ["g-16"]),
    ],
)
def test_cells_are_named_after_their_values(values, names):
    assert list(candidates(one(f'env.X = "{{x}}"\nmatrix.x = {values}'))) == names


def test_names_that_are_alike_or_too_long_are_told_apart_whatever_their_order():
    values = ["a/b", "a b", "A-B", "é", "", "x" * 200, "x" * 201]
    found, turned = (
        {name: cell.env["X"] for name, cell in candidates(one(f'env.X = "{{x}}"\nmatrix.x = {typed}')).items()}
        for typed in (json.dumps(values), json.dumps(values[::-1]))
    )
    assert (found, len({name.lower() for name in found})) == (turned, len(values))


def test_an_empty_word_stays_only_as_an_options_value():
    found = candidates(
        one('command = "{w} serve --on {flag} -q {q}"\nmatrix = { w = "", flag = ["", "--eager"], q = ["", "awq"] }')
    )
    assert found["g-none-none-none"].command == ["serve", "--on", "-q", ""]
    assert found["g-none-eager-awq"].command == ["serve", "--on", "--eager", "-q", "awq"]


@pytest.mark.parametrize("model", ["", 'model = "{model}"'])
def test_a_name_that_is_a_key_gives_that_key(model):
    cell = candidates(
        plan_of(f"""[defaults]\nmodel = "o/other"\n[candidates.g]\n{model}\ncommand = {json.dumps(SERVE)}
matrix = {{ model = ["o/m", "o/n"], engine_version = "v0.32.0" }}""")
    )["g-o-m-v0.32.0"]
    assert cell.id == candidates(one(f'command = {json.dumps(SERVE)}\nengine_version = "0.32.0"'))["g"].id


def test_what_is_shared_applies_only_where_it_can():
    found = candidates(
        plan_of("""
[defaults]
model = "o/m"
baseline = "t/now"
command = "X=1 serve {n}"
matrix.n = [1, 2]
[candidates.old]
command = "old"
[candidates.now]
command = "now"
baseline = "old"
[candidates.g]
env.X = "2"
[candidates.h]
baseline = "g-{n}"
[candidates.i]
baseline = "i-1"
""")
    )
    assert {name: (each.baseline, each.env.get("X")) for name, each in found.items()} == {
        **{"old": (None, None), "now": ("old", None), "g-1": ("t/now", "2"), "g-2": ("t/now", "2")},
        **{"h-1": ("g-1", "1"), "h-2": ("g-2", "1"), "i-1": (None, "1"), "i-2": ("i-1", "1")},
    }


@pytest.mark.parametrize(
    "typed",
    [
        "'''\n#!/bin/sh\n# it's a note\nvllm serve {model} \\\n  --port {port}  # why\n'''",
        "'''\r\nvllm serve {model} \\\r\n  --port {port}\r\n'''",
        "'''vllm serve \\  \n {model} \\ # why\n  # --eager \\\n\n  --port {port} \\'''",
        "'''\n  vllm serve {model}\n  --port\n  {port}\n'''",
        '"""\nvllm serve {model} \\ \n  --port {port}\n"""',
        '"vllm\u00a0ser\'ve\'\\t\\"{model}\\" \\\\\\r\\n--port {port}"',
    ],
)
def test_a_command_as_it_is_pasted(typed):
    assert candidates(one(f"command = {typed}"))["g"].command == SERVE


@given(st.lists(st.text("ab \t\n'\"\\$`#;&|(){}~*=é-", max_size=6), max_size=5))
def test_quoted_words_come_back_as_they_were(words):
    assert command_text.split(shlex.join(["run", *words]), "") == ({}, ["run", *words])


def test_a_shell_of_ones_own_may_have_variables_and_probes_take_strings():
    text = one(f"""command = 'sh -c "serve $X | tee log"'\nentrypoint = "env a#b"\n{TASK}command = "job '$1'" """)
    plan = toml_plan.parse(text.encode())
    assert plan.candidates["g"].whole_command == ["env", "a#b", "sh", "-c", "serve $X | tee log"]
    assert plan.probes["p"].command == ["job", "$1"]


def with_defaults(keys, own=""):
    return plan_of(f'[defaults]\nmodel = "o/m"\n{keys}\n[candidates.g]\nenv.X = "{{x}}"\nmatrix.x = [1, 2]\n{own}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_defaults('imgae = "i"'), "defaults.imgae: unknown key; the nearest is 'image'"),
        (with_defaults("env.Y = []"), "defaults.env.Y: it must be a valid string"),
        (with_defaults("env.Y = 1", "env.Z = []"), "candidates.g.env.Z: it must be a valid string"),
        (with_defaults('engine = "vlm"'), "defaults.engine: unknown engine 'vlm'; the nearest is 'vllm' (for g-1)"),
        (with_defaults('command = "a | b"'), "defaults.command: `|` needs a shell"),
        (with_defaults("matrix.y = [1]"), "defaults.matrix.y: nothing uses it"),
        (with_defaults('baseline = "g"'), "defaults.baseline: g is a matrix; name one cell, or write g-{x}"),
        (with_defaults("", "[candidates.g-1]"), "candidates.g-1: it and candidates.g give two candidates one name"),
        (with_defaults("").replace("[defaults]", "[default]"), "default: unknown key; the nearest is 'defaults'"),
        (with_defaults("").replace("[defaults]", "[[defaults]]"), "defaults: it must be a table"),
        (with_defaults("").replace("candidates.g", 'candidates."g h"'), "candidates.g h: a name is"),
        (one("matrix = [1]"), "candidates.g.matrix: it must be a table"),
        (one("matrix.x = []"), "matrix.x: it must be a list of"),
        (one("matrix.x = [{ a = 1 }]"), "write JSON as text"),
        (one('matrix.x = [16, "16"]'), "matrix.x: it has a value twice"),
        (one("matrix.x = [1, 1.0]"), "matrix.x: it has a value twice"),
        (one("matrix.port = [1]"), "{port} is filled when the server starts"),
        (one('matrix.model = ["a"]'), "candidates.g.model: the matrix gives it too"),
        (one("matrix.seqs = [1]"), "candidates.g.matrix.seqs: nothing uses it; write {seqs}"),
        (one('image = "i:{v}"\nmatrix.v = [0.30]'), "matrix.v: put each version in quotes"),
        (one('command = "a {x}"\nmatrix.x = ["--quantization fp8"]'), "--option=value"),
        (one("".join(f'env.{n} = "{{{n}}}"\nmatrix.{n} = {[*range(99)]}\n' for n in "abcdefgh")), "256 cells"),
        (one(f'env.X = "{"{x}" * 50_000}"\nmatrix.x = "{"y" * 200_000}"'), "larger than a ledger can hold"),
        (one('command = "a \'b"'), "candidates.g.command: a ' is never closed"),
        *((one(f'command = "a {sign} b"'), f"`{sign}` needs a shell") for sign in ("&&", ">", ";", "&", "(")),
        *((one(f"command = 'a {word}'"), "need a shell") for word in ("$B", '"${B}"', "`b`", '"$(b)"')),
        (one('command = "a $(b)"'), "a shell"),
        *((one(f"command = 'a {word}'"), "need a shell") for word in ("$#", "b$!", '"$-"', '"$$"')),
        *((one(f'command = "{words}"'), "~ needs a shell") for words in ("a ~/b", "a ~me/b", "P=b:~/c a")),
        *((one(f'command = """a --b {word} """'), "a JSON value would lose") for word in ('{ "c": 1 }', "{'c':1}")),
        (one('command = "A=1 A=2 a"'), "it sets a variable twice"),
        (one('command = "A=1 a"\nenv.A = "2"'), "`env` gives A too"),
        (one('command = ["sh", "-c", "a --seqs={seqs} | b"]'), "nothing fills {seqs}"),
        (one('settings.max_num_seqs = "{seqs}"'), "nothing fills {seqs}"),
        (one('command = "a --log run-{seq}"'), "nothing fills {seq}"),
        (one("command = 'a --b {\"c\":1}'"), "a JSON value would lose its quotes"),
        (one('command = "export A=1\\n--b"'), "`export` needs a shell"),
        (one('command = "cd a\\nserve"'), "a line starts a second command"),
        (one('command = """a \\\n # --b \\\n --c"""'), "a comment ends in a backslash"),
        (one('command = """a b\\\n  --c"""'), "a backslash with no space before it"),
        (one('command = "A=1 # b"'), "it has no program"),
        (one('image = "i"\nentrypoint = "sh -c"\ncommand = "a b"'), "the entrypoint takes one script"),
        (one(f'command = "a"\n{TASK}command = "A=1 b"'), "probes.p.command: NAME=value in front"),
        (one('command = ["a", "{modle}"]'), "candidates.g.command: nothing fills {modle}; add it to `matrix`, or"),
        (one('env.P = "{port}"'), "candidates.g.env.P: nothing fills {port}; it is filled only in"),
        (with_defaults('settings.a = ["{y}"]'), "defaults.settings.a: nothing fills {y}"),
        (one(f'command = "a"\n{TASK}command = "curl {{url}}"'), "probes.p.command: nothing fills {url}"),
        (one("engine_version = 0.30"), "candidates.g.engine_version: put it in quotes"),
        *((one(f'engine_version = "{text}"'), "it must be one version") for text in (">=0.32", "latest", "0.32.x")),
        (one('engine_version = "0.32"\nimage = "vllm/vllm-openai:v0.29.0"'), 'the image\'s tag is "v0.29.0"'),
        (one('engine_version = "0.3"\ncommand = "docker run vllm/vllm-openai:v0.32.0-cu129"'), "the image's tag"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_is_named_where_it_was_typed(workspace, text, message):
    assert message in workspace.refused("plan", workspace.write(text, "plan.toml"))


KEYS = ["defaults", "candidates", "literal", "probes.p.command"] + [
    f"{table}.{key}"
    for table in ("defaults", "candidates.g")
    for key in ("matrix", "matrix.x", "matrix.model", "command", "entrypoint", "env", "baseline", "hardware", "model")
]
VALUES = ["1", "nan", '""', '"{x}"', '"A=1 g \\\\"', '"g"', "[]", '[1, "{x}"]', "{}", "{ x = [1] }", "2026-01-01"]


@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), min_size=1, max_size=4))
def test_no_value_in_any_place_does_worse_than_a_refusal(keys):
    text = plan_of("".join(f"{key} = {value}\n" for key, value in {"defaults.model": '"m"', **keys}.items()))
    try:
        checks.check(toml_plan.parse(text.encode()))
    except InputError as error:
        assert "\n" not in str(error)


def test_other_braces_are_no_placeholders_and_a_literal_one_keeps_its_id(workspace):
    words = ['{"a": {"b": 1}}', "${HOME}", "{{ x }}{{y}}", "%{http_code}", "a{3}", "{}", "x | awk '{print}'"]
    harness = '[sources.s]\nformat = "json"\nfacts.a.path = "$.a"\n[probes.p]\nkind = "command"\nsource = "s"\n'
    harness += "output = 'o'\ncommand = '''python -c \"f'{x}'\" {url} {model} {port}'''"
    workspace.run("plan", workspace.write(one(f"command = {json.dumps([*SERVE, *words])}\n{harness}")))
    text = one('env.F = "{name}"')
    frozen = workspace.run("plan", workspace.write(f'literal = ["name"]\n{text}'), "--json").json
    assert frozen["candidates"]["g"]["id"] == candidates(text)["g"].id
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    "keys",
    [
        'command = ["a", "--served-model-name", "{team}", "--log=/logs/{host}.log"]',
        'command = ["a", "--chat-template={messages}", "--say", "Hello {name}"]',
        'settings = { served_model_name = "{team}", regex = "^{id}$" }',
        'env = { LOG_FORMAT = "{asctime} {message}", PATTERN = "{model}", F = "{name}" }',
        f'command = ["a"]\n{TASK}command = ["eval", "--field", "{{answer}}", "Is {{model}} up?"]',
    ],
)
def test_braces_that_may_be_text_in_a_plan_of_the_first_release_are_only_warned_of(workspace, keys):
    assert "nothing fills" in workspace.run("plan", workspace.write(one(keys))).err


def test_a_regular_expression_and_another_programs_braces_are_left_alone(workspace):
    words = ["a", "--match", r"\p{L}", "xargs", "-I", "{f}", "cat", "{f}"]
    assert "nothing fills" not in workspace.run("plan", workspace.write(one(f"command = {json.dumps(words)}"))).err


@pytest.mark.parametrize(
    ("defaults", "own"),
    [
        ('command = """a --api-key \\ \n KEY"""', 'command = "b"'),
        ("command = '''a --api-key \\ \n KEY'''", 'command = "b"'),
        ('env.MINE = "KEY"', 'env.MINE = "its-own-key"\napi_key_env = "MINE"'),
        ('env.K = "KEY"\ncommand = ["sh", "-c", "a --api-key $K"]', 'command = "b"'),
        ('settings.token = "KEY"', 'settings.token = "its-own-key"'),
        ('matrix.k = "KEY"', 'command = "a --api-key {k}"\nmatrix.k = "its-own-key"'),
        *(
            ('matrix.k = "KEY"', own)
            for own in (
                'env.HTTPS_PROXY = "http://me:{k}@proxy"',
                'env.HEADER = "Authorization: Bearer {k}"',
                """env.EXTRA = '{"api_key": "{k}"}'""",
                'settings.store.api_key = "{k}"',
                'settings.api_key = ["{k}"]',
                'expect."requested.api_key" = "{k}"',
                'pins = ["https://me:{k}@host/a.git"]',
            )
        ),
    ],
)
def test_a_credential_in_an_overridden_default_or_inside_a_cells_value(workspace, defaults, own):
    def freeze(key):
        text = plan_of(f'[defaults]\n{defaults.replace("KEY", key)}\n[candidates.g]\nmodel = "o/m"\n{own}')
        return workspace.run("plan", workspace.write(text))

    frozen = freeze("hunter2pass")
    assert "hunter2" not in b"".join(files_under(workspace.ledger).values()).decode() + frozen.out + frozen.err
    assert "unchanged" in freeze("another-key-1").out
    workspace.run("verify", "--deep")


@pytest.mark.parametrize(
    "keys",
    [
        'url = "http://me:{k}@host"\nmatrix.k = "hunter2pass"',
        'env.HF_TOKEN = "{k}"\nenv.N = "{n}"\nmatrix = { n = 1, k = "hunter2pass" }\n'
        '[candidates.g-1]\nmodel = "o/n"\nenv.HF_TOKEN = "{k}"\nmatrix.k = "hunter2pass"',
    ],
)
def test_a_refusal_names_no_cell_after_a_credential(workspace, keys):
    assert "hunter2" not in workspace.refused("plan", workspace.write(one(keys)))


@pytest.mark.parametrize("value", ["${HF_TOKEN}", "<yours>", "none"])
def test_what_only_stands_for_a_credential_is_no_reason_to_refuse(workspace, value):
    keys = f'env.HF_TOKEN = "{value}"\ncommand = '
    frozen = workspace.run("plan", workspace.write(one(f'{keys}"a"')), "--json").json
    assert frozen["candidates"]["g"]["id"] == candidates(one(f'{keys}["a"]'))["g"].id


@pytest.mark.parametrize("secret", ["hunter2pass", "qzx", "qzx,d=wvu", "qzx wvu", "is"])
@pytest.mark.parametrize(
    "keys",
    [
        "command = \"vllm serve --api-key 'KEY' --x\"",
        "command = '''vllm serve --api-key \\ \n 'KEY' --x'''",
        "command = \"HF_TOKEN='KEY' vllm serve\"",
        "command = \"vllm serve --api-key='KEY'\"",
        'env.HF_TOKEN = "KEY"',
        'command = "vllm serve --api-key {k}"\nmatrix.k = ["KEY", "KEYKEY"]',
        'env.HF_TOKEN = "{k}"\nmatrix.k = "KEY"',
    ],
)
def test_a_credential_is_stored_nowhere_and_changes_no_id(workspace, keys, secret):
    def text(key):
        return plan_of(f'[defaults]\n{keys.replace("KEY", key)}\n[candidates.g]\nmodel = "o/m"')

    file = workspace.write(text(secret))
    frozen = workspace.run("plan", file, "--json")
    stored = b"".join(files_under(workspace.ledger).values()).decode() + frozen.out + frozen.err
    stored = re.sub(r"[A-Za-z0-9+/]{43,}", "", stored)  # a key or a signature has any three letters now and then
    assert [piece for piece in ("hunter2", "qzx", "wvu", "'is'", '"is"') if piece in stored] == []
    assert "unchanged" in workspace.run("plan", workspace.write(text("another-key-1"))).out
    workspace.run("verify", "--deep")
    loaded = reading.load(workspace.folder / file)
    assert loaded.as_written.candidates.keys() == loaded.plan.candidates.keys()
    assert secret in str(loaded.as_written.stored())


@pytest.mark.parametrize(
    "keys",
    ['command = "a --api-key {a}{b}"\nmatrix = { a = "qzx", b = "wvu" }', 'env.HF_TOKEN = "{k}"\nmatrix.k = [7351]'],
)
def test_a_credential_that_cannot_be_masked_is_refused(workspace, keys):
    said = workspace.refused("plan", workspace.write(one(keys)))
    assert ("cannot be masked" in said, "qzx" in said, "7351" in said) == (True, False, False)


def test_a_cell_is_launched_with_its_credential(workspace):
    file = live.live_plan(workspace, STARTED)
    text = (workspace.folder / file).read_text()
    cells = '[defaults]\nenv = { HF_TOKEN = "{k}", N = "{n}" }\nmatrix = { k = "hunter2pass", n = [1, 2] }\n'
    judged = workspace.run("run", workspace.write(f"{text}\n{cells}"), "--json").json["candidates"]
    assert {name: each["verdict"] for name, each in judged.items()} == dict.fromkeys(
        ("a-masked1-1", "a-masked1-2"), "qualified"
    )
    assert b"hunter2" not in b"".join(files_under(workspace.ledger).values())


def test_the_manuals_examples_can_be_frozen(workspace):
    _, whole, command, versions, *_ = blocks(REPOSITORY / "docs/plan.md", "toml")
    assert "5 candidates" in workspace.run("plan", workspace.write(whole)).out
    text = plan_of(f'[defaults]\nmodel = "o/m"\n{versions}[candidates.b]\n{command}')
    assert "3 candidates" in workspace.run("plan", workspace.write(text)).out
