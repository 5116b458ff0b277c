import pytest

from tests.collectors.live.probes.probing import causes, probe, run, serving, target


def test_the_limit_is_met_to_the_token():
    with serving() as url:
        (under, at, over), facts = run(probe("boundary"), target(url))
    assert [each["prompt_tokens"] + each["completion_tokens"] for each in (under, at)] == [511, 512]
    assert (over["sent_tokens"], over["status"]) == (513, 400)
    assert (facts["passed"], facts["prompt_tokens.max"]) == (3, 504)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--max-model-len", 511], [None, "short_count", None]),
        (["--max-model-len", 513], [None, None, "refused"]),  # for want of room to answer, not for its length
        (["--max-model-len", 514], [None, None, "not_refused"]),
        (["--max-model-len", 256], ["refused", "refused", None]),
        (["--fault", "truncate"], ["short_count", "short_count", "not_refused"]),
        (["--fault", "short-output"], ["short_count", "short_count", None]),
        (["--fault", "no-usage"], ["bad_response", "bad_response", None]),
        (["--fault", "error", "--after", 2], [None, None, "refused"]),
        (["--fault", "die", "--after", 2], [None, None, "broke_off"]),
        (["--api-key", "another"], ["refused"] * 3),
        (["--model", "another"], ["refused"] * 3),
    ],
)
def test_what_does_not_pass(options, expected):
    with serving(*options) as url:
        attempts, _ = run(probe("boundary", context_tokens=512), target(url, context_tokens=None))
    assert causes(attempts) == expected
