import ast
import base64
import codecs
import io
import json
import tomllib
import tracemalloc
from unittest import mock

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors import text as collected_text
from collectors.privacy.credentials import MASK, is_secret_name, mask_stream, mask_text, masking, secrets_in_command
from ledger import limits
from ledger.errors import InputError
from tests.support.cues import by_cues, without_cues
from tests.support.shared_data import FIXTURES, SHARED, needs_shared

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

# Put together here, so that no scanner takes this file for a leak.
FILLER = "Zq7" * 12
TOKENS = [
    *(prefix + FILLER for prefix in ("hf_", "sk-", "sk-proj-", "ghp_", "ghs_", "github_pat_", "glpat-", "xoxb-")),
    "AKIA" + "Q7" * 8,
    "AIza" + FILLER[:35],
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
]

# Each § is a credential.
FORMS = [
    "non-default args: {'port': 80, 'api_key': ['§', '§'], 'dtype': 'half'}",
    "Namespace(api_key='§', hf_token=\"§\", max_tokens=5)",
    "Settings(api_key=§, port=80)",
    "api_key=('§',) admin_api_key=b'§'",
    '{"api_key": "§", "apiKey":"§", "model": "m"}',
    "vllm serve m --api-key § --port 80",
    "vllm serve m --api-key § § --port 80",
    "vllm serve --hf-token § org/model",
    "vllm serve m --api_key='§' --token=§ > out.log",
    "started with --api-key § on port 80",
    "vllm serve m --api-key \\\n  § \\\n  --port 80",
    '["vllm", "--api-key", "§", "§", "--port", "80"]',
    "['--hf-token', '§', 'org/model']",
    '["HF_TOKEN=§", "VLLM_API_KEY=", "PATH=/bin"]',
    "docker run -e HF_TOKEN=§ --env=ROUTER_TOKEN=§ image",
    'export AWS_SECRET_ACCESS_KEY="§"; PGPASSWORD=§ psql',
    "first\nHF_TOKEN=§\r\nlast",
    "$env:HF_TOKEN = '§'",
    'os.environ["HF_TOKEN"] = "§"',
    "Server=db;Password=§;Port=1",
    "password: §\nport: 80",
    "Invalid API key: §",
    "curl -H 'Authorization: Bearer §' -H \"x-api-key: §\" http://localhost",
    "{'authorization': 'Basic §'}",
    "[(b'authorization', b'Bearer §'), (b'x-api-key', b'§'), (b'host', b'h')]",
    "cloning https://user:§@example.org/repo",
    "redis://:§@localhost:6379/0",
    "GET /v1/models?token=§&limit=5 HTTP/1.1",
    "https://example.org/o?X-Amz-Expires=60&X-Amz-Signature=§&sig=§#top",
    "\x1b[33mapi_key\x1b[0m=\x1b[32m'§'\x1b[0m HF_TOKEN=\x1b[1;31m§\x1b[0m",
    '{\n  "api_key": [\n    "§",\n    "§"\n  ],\n  "port": [\n    "80"\n  ]\n}',
    '{\n  "password":\n    "§"\n}',
    '[\n  "--api-key",\n  "§",\n  "--port",\n  "80"\n]',
    "args:\n  - --api-key\n  - §\n  - --port\n  - 80",
    "api-key:\n  - §\n  - §\nport: 80",
    "- name: HF_TOKEN\n  value: §\n- name: HOME\n  value: /home",
    '{"name": "HF_TOKEN", "value": "§"}',
]

INNOCENT = [
    "api_key=None, hf_token=None, allow_credentials=False",
    "{'hf_token': True, 'api_key': [], 'password': ''}",
    '{"api_key": null, "secret": false, "credentials": 2}',
    "'api_key': '***', HF_TOKEN=*** api_key=['***'] password=<redacted> secret=[REDACTED]",
    '{"token": "Hello", "logprob": -0.1, "top": [{"token": "token_id:1234567890"}]}',
    "KV cache per token: 4096bytes",
    "---------------Inter-token Latency----------------",
    "---------------Inter-Token Latency----------------",
    "#new-token: 12, max_tokens=5, eos_token='</s>', TOKENIZERS_PARALLELISM=false",
    '"api_key": "${ROUTER_TOKEN}", HF_TOKEN=$HF_TOKEN HF_TOKEN=${HF_TOKEN:-} HF_TOKEN=$(cat file)',
    '{"api_key": {"type": "string"}, "required": ["api_key", "model"]}',
    '{"flag": "--api-key", "help": "Enter password:", "next": "x"}',
    "Set HF_TOKEN to log in, or pass --api-key to the server. HF_TOKEN: not set",
    "usage: serve [--api-key API_KEY [API_KEY ...]] [--hf-token [HF_TOKEN]]",
    "    client = Client(api_key=args.api_key, hf_token=hf_token, password=getpass())",
    "    if api_key == other: api_key: str | None = None",
    "api_keys: 2 keys loaded",
    "HF_TOKEN= vllm serve m --api-key --port 80",
    '"authorization": "Basic checks were approved", needs Bearer authentication',
    "ssh://git@example.org/r docker://image:v1@sha256:00ff http://localhost:80?to=a@b.org /find?key=name",
    "task-specific-fine-tuning-of-models hf_overrides_for_the_text_config",
    "expected -----BEGIN PRIVATE KEY-----\nretrying\nrevision " + "ab12" * 10,
]


def stored(data, known=()):
    lines = []
    return b"".join(mask_stream(io.BytesIO(data), lines, known)), lines


def docker_log(text):
    records = ({"log": line + "\n", "stream": "stderr", "time": "2026-01-01T00:00:00Z"} for line in text.split("\n"))
    return "".join(json.dumps(record, separators=(",", ":")).replace("&", "\\u0026") + "\n" for record in records)


@pytest.fixture(scope="module")
def private_key():
    key = ec.derive_private_key(12345, ec.SECP384R1())
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem.decode()


@pytest.mark.parametrize(
    "name",
    [
        *("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "VLLM_API_KEY", "AWS_SECRET_ACCESS_KEY", "ROUTER_TOKEN", "PGPASSWORD"),
        *("--api-key", "--hf-token", "hf_token", "apiKey", "x-api-key", "password", "client_secret", "DB_PASS"),
        *("OPENAI_API_KEY_2", "HF_TOKEN_WRITE", "ssl_keyfile_password", "AWS_ACCESS_KEY_ID", "WANDB_KEY"),
    ],
)
def test_a_secret_name_is_known_and_its_value_masked(name):
    assert is_secret_name(name)
    assert mask_text(f"{name}=x") == f"{name}={MASK}"


@pytest.mark.parametrize(
    "name",
    [
        *("max_tokens", "tokenizer", "eos_token", "token_ids", "kv_cache_tokens", "TOKENIZERS_PARALLELISM", "key"),
        *("PAD_TOKEN", "--allow-credentials", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "public_key", "PWD"),
        *("time_to_first_token", "--ssl-keyfile", "api_key_env", "first_pass", "secretary", ""),
    ],
)
def test_other_names_are_not_secret(name):
    assert not is_secret_name(name)
    assert mask_text(f"{name}=x") == f"{name}=x"


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        (["vllm", "serve", "m", "--api-key", "a", "b c", "--port", "80"], ["a", "b c"]),
        (["vllm", "serve", "--hf-token", "a", "m", "--api-key=b=="], ["a", "b=="]),
        (["docker", "run", "-e", "HF_TOKEN=a b", "--env=VLLM_API_KEY=c", "-e", "HF_TOKEN", "X=1"], ["a b", "c"]),
        (["sh", "-c", "HF_TOKEN=a1 vllm serve m --api-key b2"], ["a1", "b2"]),
        (["ssh", "node", "HF_TOKEN=a1 vllm serve m --api-key b2"], ["a1", "b2"]),
        (["ssh", "node", "HF_TOKEN=$HF_TOKEN ./serve.sh 512"], []),
        (["env", "HF_TOKEN=a b", "VLLM_API_KEY=c d", "serve"], ["a b", "c d"]),
        (["env", "-i", "HF_TOKEN=a b", "serve"], ["a b"]),
        (["sudo", "-u", "me", "API_KEY=a b", "vllm", "serve"], ["a b"]),
        (["make", "serve", "API_KEY=a b"], ["a b"]),
        (["ssh", "node", "A=1", "HF_TOKEN=a1 vllm serve m"], ["a1"]),
        (["sbatch", "--wrap", "HF_TOKEN=a1 vllm serve m", "--gpus", "1"], ["a1"]),
        (["serve", "--config", '{"api_key": "a"}', "https://u:b@example.org"], ["a", "b"]),
        (["serve", "--api-key", "-starts-with-a-dash", "--max-tokens", "5"], ["-starts-with-a-dash"]),
        (["env", "HF_TOKEN=", "serve", "--hf-token", "--api-key", "$KEY", "--api-key"], []),
    ],
)
def test_secrets_in_a_command(command, secrets):
    assert secrets_in_command(command) == secrets


@pytest.mark.parametrize("wrap", [str, json.dumps, lambda text: json.dumps(json.dumps(text))], ids=["0", "1", "2"])
@pytest.mark.parametrize("form", FORMS)
def test_only_the_value_is_masked_however_deep_it_is_nested(form, wrap):
    expected = wrap(form.replace("§", MASK))
    for secret in ("x", "token-abc123", "Zm9v+Yg=="):
        assert mask_text(wrap(form.replace("§", secret))) == expected
    assert mask_text(expected) == expected


@pytest.mark.parametrize("form", FORMS)
def test_dockers_json_lines_give_the_same_result(form):
    assert mask_text(docker_log(form.replace("§", "x9"))) == docker_log(form.replace("§", MASK))


@pytest.mark.parametrize("text", INNOCENT)
def test_innocent_text_is_kept(text):
    for form in (text, docker_log(text)):
        assert mask_text(form) == form


@pytest.mark.parametrize("token", TOKENS, ids=[token[:8] for token in TOKENS])
@pytest.mark.parametrize("form", ["got § back", '"first\\n§"', "\x1b[31m§\x1b[0m", "https://§@example.org"])
def test_an_issued_token_needs_no_name(token, form):
    assert mask_text(form.replace("§", token)) == form.replace("§", MASK)


@pytest.mark.parametrize("form", ['"token": "§"', "sent Bearer §", "Authorization: §", "/v1?key=§"])
def test_a_generated_value_settles_an_ambiguous_name(form):
    assert mask_text(form.replace("§", FILLER)) == form.replace("§", MASK)


@pytest.mark.parametrize("secret", ['a"b', "a'b", "a'b\"c", "a\\", "two words", "é☃", ",x", "a]b", "a',b"])
def test_a_quoted_value_is_masked_whole(secret):
    assert json.loads(mask_text(json.dumps({"api_key": secret, "n": 1}))) == {"api_key": MASK, "n": 1}
    assert ast.literal_eval(mask_text(repr({"api_key": [secret], "n": 1}))) == {"api_key": [MASK], "n": 1}
    inner = json.loads(mask_text(json.dumps(json.dumps({"api_key": secret}))))
    assert json.loads(inner) == {"api_key": MASK}


def test_numbers_and_long_strings_leave_documents_valid():
    assert json.loads(mask_text('{"password":1234,"api_key":[5, 6],"n":7}')) == {
        "password": MASK,
        "api_key": [MASK, MASK],
        "n": 7,
    }
    plan = 'password = 1234\nsecret=56\napi_key = """ab"""\nenv = { HF_TOKEN = "c", N = 1 }\n'
    expected = {"password": MASK, "secret": MASK, "api_key": MASK, "env": {"HF_TOKEN": MASK, "N": 1}}
    assert tomllib.loads(mask_text(plan)) == expected


def test_a_value_that_was_cut_off_is_masked():
    assert mask_text("{'api_key': ['abc', 'de\nnext") == f"{{'api_key': ['{MASK}', '{MASK}\nnext"


@pytest.mark.parametrize(
    "wrap",
    [str, json.dumps, docker_log, lambda text: "".join(f"app-1 | {line}\r\n" for line in text.splitlines())],
    ids=["plain", "json", "docker", "compose"],
)
def test_a_private_key_loses_its_body_and_keeps_its_lines(private_key, wrap):
    first, *body, last = private_key.splitlines()
    expected = wrap("\n".join([first, *[MASK] * len(body), last, "ready"]))
    assert mask_text(wrap(private_key + "ready")) == expected
    assert mask_text(expected) == expected


def test_a_private_key_that_was_cut_off_does_not_take_the_log_with_it(private_key):
    first, one, two, *_ = private_key.splitlines()
    rest = f"restarting\nrevision {'ab12' * 10}\n"
    assert mask_text(f"{first}\n{one}\n{two}\n{rest}") == f"{first}\n{MASK}\n{MASK}\n{rest}"


def test_known_values_are_masked_as_they_are_printed():
    secret = 'open "sesame"/é'
    text = f"a{secret}b {json.dumps(secret)} ?q=open%20%22sesame%22%2F%C3%A9"
    assert mask_text(text, [secret]) == f'a{MASK}b "{MASK}" ?q={MASK}'


def test_a_short_known_value_spares_words_measurements_and_masks():
    known = ["test", "512", "masked", "", "true"]
    once = mask_text("test: the latest has 512 tokens, true", known)
    assert once == f"{MASK}: the latest has 512 tokens, true"
    assert mask_text(once, known) == once


@pytest.mark.parametrize(
    ("mark", "encoding", "damage"),
    [
        (b"", "utf-8", b"\xff\xc3"),
        (codecs.BOM_UTF8, "utf-8", b"\xe2\x82"),
        (codecs.BOM_UTF16_LE, "utf-16-le", b"\x00\xd8"),
        (codecs.BOM_UTF16_BE, "utf-16-be", b"\xd8\x00"),
    ],
)
def test_a_stream_keeps_every_other_byte(mark, encoding, damage):
    def saved(value):
        before, after = f"HF_TOKEN={value}\r\nİ\u0a0a\r\x0b\u2028", f" \U0001f600\n\napi_key=['{value}', '{value}'] "
        return mark + before.encode(encoding) + damage + after.encode(encoding) + damage + b"\xe2"

    assert stored(saved("x")) == (saved(MASK), [1, 4])
    assert stored(saved(MASK)) == (saved(MASK), [])
    assert [number for number, line in collected_text.lines(io.BytesIO(saved(MASK))) if MASK in line] == [1, 4]


def test_values_are_found_across_the_blocks_of_a_long_stream(private_key):
    unit = '"api_key": [\n "a",\n "b"\n]\n' + private_key + "an ordinary line\n"
    count = 2 * limits.MIB // len(unit)
    masked, lines = stored(unit.encode() * count)
    assert masked == mask_text(unit).encode() * count
    assert lines == [number for number, line in enumerate(masked.split(b"\n"), 1) if MASK.encode() in line]


def test_a_stream_that_trickles_gives_the_same_bytes():
    class Trickle(io.BytesIO):
        def read(self, size=-1):
            return super().read(1)

    lines = []
    masked = b"".join(mask_stream(Trickle("é\nsaw opensesame".encode("utf-16")), lines, iter(["opensesame"])))
    assert (masked.decode("utf-16"), lines) == (f"é\nsaw {MASK}", [2])


def test_memory_does_not_grow_with_the_stream():
    stream = io.BytesIO((b"." * 1023 + b"\n") * 24 * 1024)
    tracemalloc.start()
    size = sum(map(len, mask_stream(stream, [])))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size == 24 * limits.MIB
    assert peak < 16 * limits.MIB


@pytest.mark.parametrize("unit", ["\\", "eyJ", "://a:", "token=a/", "?key=a", "api_key=[", "token=[a,", "--token=***"])
def test_a_hostile_line_is_read_to_its_end(unit):
    line = unit * (100_000 // len(unit))
    assert mask_text(f"{line} HF_TOKEN=x") == f"{line} HF_TOKEN={MASK}"


def test_the_line_limit():
    longest = b"first\n" + b"." * limits.LINE_CHARACTERS
    assert stored(longest + b"\n") == (longest + b"\n", [])
    with pytest.raises(InputError, match="line 2 is longer"):
        stored(longest + b".\n")


def test_json_may_have_longer_lines_up_to_its_own_limit(monkeypatch):
    line = b' {"text": "' + b"." * limits.LINE_CHARACTERS + b'", "api_key": "%s"}'
    assert stored(line % b"plain-words") == (line % MASK.encode(), [1])
    monkeypatch.setattr(limits, "JSON_BYTES", limits.LINE_CHARACTERS + 1)
    with pytest.raises(InputError, match="line 1 is longer"):
        stored(line)


def changed_files(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if stored(path.read_bytes()) != (path.read_bytes(), [])]


def test_the_fixtures_come_through_unchanged():
    assert changed_files(FIXTURES) == []


@needs_shared
def test_public_samples_come_through_unchanged():
    assert changed_files(SHARED / "data", SHARED / "cases") == []


FRAGMENTS = [
    *("api_key", "HF_TOKEN", "--api-key", "password", "token", "value", "Authorization", "Bearer ", "https://u:", "@"),
    *(
        "=",
        ":",
        ": ",
        " = ",
        ",",
        ", ",
        " ",
        "\n",
        "\t",
        '"',
        "'",
        "'''",
        "\\",
        "[",
        "]",
        "{",
        "}",
        "(",
        "?",
        "&",
        "- ",
    ),
    *(
        "x",
        "12",
        "é",
        "\x1b[0m",
        "-----BEGIN PRIVATE KEY-----",
        "-----END",
        f" {TOKENS[0]} ",
        base64.b64encode(bytes(48)).decode(),
    ),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
documents = st.recursive(
    texts | st.integers(0, 99) | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=8,
)


@seeded
@given(documents, st.sampled_from([None, 2]))
def test_json_stays_valid(document, indent):
    text = json.dumps([document], indent=indent)
    masked = mask_text(text)
    assert len(json.loads(masked)) == 1
    assert masked.count("\n") == text.count("\n")


@seeded
@given(texts)
def test_masking_twice_changes_nothing_more(text):
    once = mask_text(text)
    assert mask_text(once) == once


@seeded
@given(st.sampled_from([b"", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE]), st.binary(max_size=40), texts)
def test_exactly_the_reported_lines_differ(mark, noise, text):
    encoding = {b"": "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}[mark]
    data = mark + text.encode(encoding) + noise
    masked, lines = stored(data)
    pairs = zip(collected_text.lines(io.BytesIO(data)), collected_text.lines(io.BytesIO(masked)), strict=True)
    assert [before[0] for before, after in pairs if before != after] == lines
    assert (masked == data) == (lines == [])


def either(*choices):
    return st.sampled_from(choices)


def joined(*parts):
    return st.tuples(*parts).map("".join)


names = joined(
    either("", "--", "--hf-", "x-api-", "API ", "db_", "access_", "secret_", "#", "#new-", "renew-", "#cached-", "id-"),
    either(
        *("token", "key", "keys", "secret", "secrets", "pass", "password", "passwd", "passphrase", "pwd", "cookie"),
        *("credential", "credentials", "authorization", "sig", "signature"),
    ),
    either("", "", "", "2", "_12", "id", "-id", "_ids", "_new", "_b64", "_test", "_staging", "_key1234", "_keys"),
).flatmap(lambda name: either(name, name.upper(), name.title()))
assignments = joined(
    either("", " ", "?", "&", '"', "\\n", "é", "\n"),
    names,
    either(
        "=", ":", ": ", " ", "\t", " \t=", "\t= ", '": ', "', ", '\\":', " \n- ", ":\r\n  - ", "\n value: ", " \\\n"
    ),
    either("x", "12, ", FILLER, f'"{FILLER}"', f"['é', '{FILLER}']", "/" * 300 + "api_key=x"),
)
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{FILLER * 2}\n{FILLER}=\n-----END RSA PRIVATE KEY-----"
SHAPES = [*TOKENS, KEY, "ASIA" + "Q7" * 8, "nvapi-" + FILLER, f"BEARER\t{FILLER}", f"ftp://é{'u' * 300}:x@h"]
samples = st.sampled_from([*(form.replace("§", "x9") for form in FORMS), *SHAPES, *INNOCENT])


@st.composite
def passages(draw):
    """Perhaps with a colour code within a word, and then written as one program or another would."""
    text = draw(assignments | samples | texts)
    at = draw(st.integers(0, len(text)))
    text = text[:at] + draw(either("", "", "", "\x1b[1;31m", "\\033[0m", "☃")) + text[at:]
    return draw(either(text, text, json.dumps(text), docker_log(text), text.replace("\n", "\r\n")))


def test_every_form_has_a_cue():
    for text in (*(form.replace("§", "x9") for form in FORMS), *SHAPES):
        expected = stored(text.encode())
        with by_cues():
            assert stored(text.encode()) == expected != (text.encode(), [])


@pytest.mark.parametrize("colour", ["\x1b[0m", "\\u001b[0m"])
def test_a_colour_code_does_not_hide_the_only_cue(colour):
    with by_cues():
        assert stored(f"api_key{colour}=x".encode()) == (f"api_key{colour}={MASK}".encode(), [1])


@seeded
@given(st.lists(passages(), max_size=4), st.integers(0, 130))
def test_the_cues_lead_to_the_credentials_that_a_search_of_everything_finds(parts, indent):
    for text in (" " * indent + each for each in (*parts, " ".join(parts))):
        with without_cues():
            expected = mask_text(text).encode()
        with by_cues():
            assert stored(text.encode())[0] == expected


@settings(seeded, max_examples=60)
@given(
    st.lists(st.tuples(samples, st.integers(0, 150)), min_size=4, max_size=12),
    st.integers(1, 3000),
    either("utf-8", "utf-8-sig", "utf-16"),
    either("\n", "\r\n"),
)
def test_a_stream_is_masked_as_its_whole_text_is_wherever_its_blocks_end(parts, block, encoding, newline):
    text = "".join(f"{sample}\n" + "é 日本語 \U0001f600\n" * gap for sample, gap in parts).replace("\n", newline)
    with without_cues():
        expected = mask_text(text)
    changed = [
        number
        for number, pair in enumerate(zip(text.split("\n"), expected.split("\n"), strict=True), 1)
        if pair[0] != pair[1]
    ]
    with by_cues(), mock.patch.object(limits, "MIB", block), mock.patch.object(masking, "_LOOKAHEAD", 500):
        assert stored(text.encode(encoding)) == (expected.encode(encoding), changed)


@pytest.mark.parametrize("search", [by_cues, without_cues])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_masked_beside_utf_8(encoding, search):
    def saved(first, value):
        return f"{first}\n".encode() + f"Environment:\r\n  HF_TOKEN:  {value}\r\n  A:  b\r\n".encode(encoding)

    with search():
        assert stored(saved("ready", FILLER)) == (saved("ready", MASK), [3])
        assert stored(saved("api_key=x", FILLER)) == (saved(f"api_key={MASK}", MASK), [1, 3])
        assert stored(saved("ready", MASK)) == (saved("ready", MASK), [])


def test_a_character_that_was_cut_off_is_no_part_of_a_value():
    assert stored(f"token: {FILLER}☃".encode()[:-1]) == (f"token: {MASK}☃".encode()[:-1], [1])


def test_the_line_limit_counts_characters(monkeypatch):
    monkeypatch.setattr(limits, "MIB", 7)
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 20)
    longest = ("é\n\n" + "☃" * 20).encode()
    assert stored(longest + b"\n" + longest) == (longest + b"\n" + longest, [])
    with pytest.raises(InputError, match="line 3 is longer"):
        stored(longest + b"\x80\n")


def test_the_lines_that_fill_a_log_are_not_searched():
    lines = (
        "\x1b[1;36m(API)\x1b[0;0m 'the key to a secret token is', stop_token_ids=[], prompt_token_ids: None\n"
        "Prefill batch, #new-token: 7, #cached-token: 0, token usage: 0.01, see https://docs.sglang.ai\n"
    )
    with by_cues(), mock.patch.object(masking, "find_credentials", wraps=masking.find_credentials) as search:
        assert stored(lines.encode()) == (lines.encode(), [])
    assert not search.called
