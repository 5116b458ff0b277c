import base64
import hashlib
import json
import signal
import socket
import threading

import pytest

from collectors.live.probes import client, registry
from tests.collectors.live.probes.probing import causes, probe, run, serving, stored, target
from tests.support.live import live_plan
from tests.support.workspace import STARTED

PARIS = {"prompt": "What is the capital of France?", "contains": "Paris"}
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
KEY = "k7-quiet-otter-29"


@pytest.fixture(scope="module")
def url():
    with serving() as url:
        yield url


def call(**arguments):
    return {"tools": TOOLS, "tool_call": {"name": "weather", "arguments": arguments}}


@pytest.mark.parametrize(
    ("said", "check", "passes"),
    [
        ("\n391 ", {"equals": "391"}, True),
        ("3910", {"equals": "391"}, False),
        ("", {"equals": ""}, True),
        ("in Zürich\u2028now", {"contains": "Zürich\u2028n"}, True),
        ("in paris", {"contains": "Paris"}, False),
        ("It is 42", {"pattern": r"\d+$"}, True),
        ("42 it is", {"pattern": r"\d+$"}, False),
        ('{"a": [1]}', {"valid_json": True}, True),
        ("null", {"valid_json": True}, True),
        ('{"a": NaN}', {"valid_json": True}, False),
        ("```json {} ```", {"valid_json": True}, False),
        ("[1]", {"valid_json": True, "contains": "2"}, False),
        ('{"city": "Oslo", "days": 2}', call(city="Oslo"), True),
        ('{"city": "Bern"}', call(city="Oslo"), False),
        ('{"days": [true]}', call(days=[1]), False),
        ('{"city": ', call(), False),
        ("{}", {"tools": TOOLS, "tool_call": {"name": "clock"}}, False),
    ],
)
def test_checks(url, said, check, passes):
    attempts, facts = run(probe("chat", cases=[{"prompt": f"Say: {said}", **check}]), target(url))
    assert causes(attempts) == [None if passes else "wrong_answer"]
    assert (facts["passed"], facts["wrong_answers"], facts["errors"]) == (passes, not passes, 0)


def test_cases_are_repeated_and_only_a_digest_is_kept(url):
    attempts, facts = run(probe("chat", repeat=2, cases=[PARIS, PARIS | {"contains": "Lyon"}]), target(url))
    assert [(each["attempt"], each["case"], each["passed"]) for each in attempts] == [
        (1, 1, True),
        (1, 2, False),
        (2, 1, True),
        (2, 2, False),
    ]
    assert attempts[0]["text_sha256"] == hashlib.sha256(b"The capital of France is Paris.").hexdigest()
    assert (attempts[0]["finish_reason"], attempts[0]["completion_tokens"]) == ("stop", 8)
    assert (facts["passed"], facts["failed"], facts["prompt_tokens.max"]) == (2, 2, 18)
    for private in (b"France", b"Lyon", b"127.0.0.1"):
        assert private not in stored(attempts)


def test_reasoning_is_a_first_token_but_no_answer(url):
    cases = [
        {"prompt": "Think: perhaps Paris. Say: Lyon", "contains": "Paris"},
        {"prompt": f"Think: {'Paris ' * 20} Say: Paris", "contains": "Paris"},
    ]
    attempts, facts = run(probe("chat", max_tokens=10, cases=cases), target(url))
    assert causes(attempts) == ["wrong_answer", "out_of_tokens"]
    assert attempts[1]["ttft_ms"] is not None
    assert (facts["wrong_answers"], facts["out_of_tokens"], facts["errors"]) == (1, 1, 0)


def test_an_answer_that_is_cut_off_fails_even_where_its_start_is_right(url):
    attempts, _ = run(probe("chat", max_tokens=3, cases=[{"prompt": "Say: 3915", "equals": "391"}]), target(url))
    assert causes(attempts) == ["out_of_tokens"]


def test_so_does_a_tool_call_whose_server_does_not_say_so():
    with serving("--fault", "hide-length") as url:
        attempts, _ = run(probe("chat", max_tokens=1, cases=[{"prompt": 'Say: {"a": 1}', **call()}]), target(url))
    assert causes(attempts) == ["out_of_tokens"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("break-off", "broke_off"),
        ("stream-error", "broke_off"),
        ("late-error", "broke_off"),
        ("abort", "broke_off"),
        ("garbage", "bad_response"),
        ("flood", "bad_response"),
        ("error", "refused"),
        ("redirect", "refused"),
    ],
)
def test_a_fault_fails_the_attempt(fault, cause, monkeypatch):
    monkeypatch.setattr(client, "RESPONSE_BYTES", 2**21)
    with serving("--fault", fault, "--after", 1) as url:
        attempts, facts = run(probe("chat", repeat=2, cases=[PARIS]), target(url))
    assert causes(attempts) == [None, cause]
    assert (facts["passed"], facts["errors"], facts["wrong_answers"]) == (1, 1, 0)


def test_death_in_mid_stream_fails_although_the_answer_had_come():
    with serving("--fault", "die") as url:
        attempts, facts = run(probe("chat", repeat=2, keep_text=True, cases=[PARIS]), target(url))
    assert (attempts[0]["cause"], attempts[0]["text"]) == ("broke_off", "The capital of France is Paris.")
    assert facts["errors"] == 2


@pytest.mark.parametrize("fault", ["hang", "drip", "drip-headers"])
def test_the_deadline_is_for_the_whole_request(fault):
    with serving("--fault", fault) as url:
        attempts, facts = run(probe("chat", timeout_s=0.3, cases=[PARIS]), target(url))
    assert causes(attempts) == ["timeout"]
    assert facts["ttft_ms.max"] == attempts[0]["ms"]


def test_a_pattern_that_backtracks_for_ever_is_stopped(url):
    case = {"prompt": f"Say: {'a' * 90}!", "pattern": "^(a|aa)+$"}
    assert causes(run(probe("chat", cases=[case]), target(url))[0]) == ["timeout"]


def test_a_closed_port_gives_no_time():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        attempts, facts = run(probe("chat", cases=[PARIS]), target(f"http://127.0.0.1:{closed.getsockname()[1]}"))
    assert causes(attempts) == ["unreachable"]
    assert "ttft_ms.p50" not in facts


def test_an_interrupt_passes_through():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        records = registry.records(
            probe("chat", cases=[PARIS]), target(f"http://127.0.0.1:{listener.getsockname()[1]}")
        )
        assert next(records)["planned"] == 1

        def interrupt():
            with listener.accept()[0] as connection:
                connection.recv(1)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                while connection.recv(4096):
                    pass

        thread = threading.Thread(target=interrupt)
        earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
        thread.start()
        with pytest.raises(KeyboardInterrupt):
            next(records)
        signal.signal(signal.SIGINT, earlier)
        thread.join()


def test_the_key_is_sent_and_never_kept(monkeypatch):
    echo = probe("chat", keep_text=True, cases=[{"prompt": f"Say: it is {KEY}", "contains": KEY}])
    with serving("--api-key", KEY) as url, serving("--fault", "error") as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy)
        [served], _ = run(echo, target(url, api_key=KEY))
        [refused], _ = run(echo, target(url))
    assert (served["passed"], served["text"]) == (True, "it is [masked]")
    assert (refused["cause"], refused["error"]) == ("refused", '{"error": "Unauthorized"}')
    assert "401" in refused["detail"]


def test_what_is_sent(tmp_path):
    image = b"\x89PNG\r\n\x1a\nmade up"
    case = PARIS | {"system": "Be brief.", "images": ["map.jpg"]}
    inputs = {"cases.jsonl": f"{json.dumps(case)}\r\n\r\n".encode("utf-16"), "map.jpg": image}
    asking = probe("chat", cases_file="cases.jsonl", max_tokens=30, request={"temperature": 0})
    with serving("--requests", tmp_path / "sent") as url:
        assert run(asking, target(url, inputs=inputs))[1]["passed"] == 1
    body = json.loads((tmp_path / "sent").read_text())["body"]
    assert (body["temperature"], body["max_tokens"]) == (0, 30)
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(image).decode()}"}}
    assert body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [picture, {"type": "text", "text": PARIS["prompt"]}]},
    ]


@pytest.mark.parametrize(("contains", "cause"), [("The capital", None), ("Paris", "wrong_answer")])
def test_a_completion_that_reaches_its_limit_is_checked_as_far_as_it_goes(url, contains, cause):
    case = {"prompt": "The capital of France", "contains": contains}
    records, _ = run(probe("chat", api="completions", stream=False, max_tokens=3, cases=[case]), target(url))
    assert causes(records) == [cause]


def test_a_completion_takes_a_prompt_alone(workspace):
    chat = '[probes.a]\nkind = "chat"\napi = "completions"\ncases = [{ prompt = "a", system = "b", equals = "c" }]\n'
    assert "a prompt alone" in workspace.refused("plan", live_plan(workspace, STARTED + chat))
