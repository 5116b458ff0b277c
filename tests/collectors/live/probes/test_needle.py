import json

import pytest

from tests.collectors.live.probes.probing import causes, probe, run, serving, target

SMALL = {"output_reserve": 32, "margin": 16}


def test_a_long_context_is_filled_to_its_reserve_and_margin():
    with serving("--max-model-len", 131_072) as url:
        [attempt], facts = run(probe("needle", depths=[0.5]), target(url, context_tokens=131_072))
    assert (attempt["passed"], attempt["aimed_tokens"]) == (True, 125_952)
    assert 125_940 <= facts["prompt_tokens.min"] <= 125_952


def test_each_prompt_is_new_and_has_its_secret_at_the_depth(tmp_path):
    template = {"chat_template_kwargs": {"enable_thinking": False}}
    with serving("--requests", tmp_path / "sent") as url:
        _, facts = run(probe("needle", depths=[0, 0.5, 1], repeat=2, request=template, **SMALL), target(url))
    assert facts["passed"] == 6
    assert 460 <= facts["prompt_tokens.min"] <= facts["prompt_tokens.max"] <= 464
    sent = [json.loads(line)["body"] for line in (tmp_path / "sent").read_text().splitlines()]
    assert all(body.items() >= template.items() for body in sent)
    prompts = [body["messages"][0]["content"].partition("\n")[0] for body in sent if body.get("stream")]
    assert len({prompt[:120] for prompt in prompts}) == 6
    depths = [prompt.index("The secret") / len(prompt) for prompt in prompts]
    assert depths == pytest.approx([0, 0.5, 1] * 2, abs=0.08)


@pytest.mark.parametrize(("fault", "cause"), [("truncate", "short_count"), ("no-usage", "bad_response")])
def test_a_secret_found_in_a_prompt_of_unproven_length_does_not_pass(fault, cause):
    with serving("--fault", fault) as url:
        [attempt], facts = run(probe("needle", depths=[1], keep_text=True, **SMALL), target(url))
    assert attempt["text"].isdigit()
    assert attempt["cause"] == cause
    assert "prompt_tokens.max" not in facts


def test_an_answer_without_the_secret_is_wrong():
    only_calls = {"tools": [{"type": "function", "function": {"name": "note"}}]}
    with serving() as url:
        attempts, facts = run(probe("needle", depths=[0.5], request=only_calls, **SMALL), target(url))
    assert causes(attempts) == ["wrong_answer"]
    assert "prompt_tokens.max" not in facts


@pytest.mark.parametrize(
    ("keys", "context", "detail"),
    [
        ({}, 512, "512 tokens leaves no prompt beside output_reserve (4,096)"),
        ({"output_reserve": 500, "margin": 0}, 512, "the question alone"),
        ({}, None, "set context_tokens"),
        ({}, 10**12, "set context_tokens"),
    ],
)
def test_a_context_without_room_says_so(keys, context, detail):
    with serving() as url:
        [attempt], _ = run(probe("needle", depths=[0.5], **keys), target(url, context_tokens=context))
    assert attempt["cause"] == "no_room"
    assert detail in attempt["detail"]
