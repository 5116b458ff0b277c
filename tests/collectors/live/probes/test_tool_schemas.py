import pytest

from collectors.live.probes import registry, tool_schemas
from ledger.errors import InputError
from tests.collectors.live.probes.probing import causes, probe, run, serving, target

CITY = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/name"}, "days": {"type": "integer"}},
    "required": ["city"],
    "$defs": {"name": {"type": "string", "pattern": "^[A-Z]"}},
}


@pytest.fixture(scope="module")
def url():
    with serving() as url:
        yield url


def tools(schema=CITY):
    return [{"type": "function", "function": {"name": "weather", "parameters": schema}}]


def chat(*said, schema=CITY, **keys):
    cases = [{"prompt": f"Say: {each}", "valid_tool_calls": True} for each in said]
    return probe("chat", cases=cases, request={"tools": tools(schema)}, **keys)


@pytest.mark.parametrize("stream", [True, False])
def test_a_call_must_fit_its_schema(url, stream):
    wrong = ['{"city": "oslo"}', '{"city": "Oslo", "days": true}', "{}", '{"city": "Oslo"', "[]", ""]
    attempts, _ = run(chat('{"city": "Oslo", "days": 2}', *wrong, stream=stream), target(url))
    assert causes(attempts) == [None, *["wrong_answer"] * len(wrong)]


def test_an_answer_that_is_not_streamed_must_be_whole_too(url):
    case = {"prompt": "Say: one two three", "contains": "one"}
    for room, cause in ((9, None), (2, "out_of_tokens")):
        assert causes(run(probe("chat", cases=[case], stream=False, max_tokens=room), target(url))[0]) == [cause]


@pytest.mark.parametrize(
    "calls", [[], [("climate", {"city": "Oslo"})], [("weather", {"city": "Oslo"}), ("weather", {"city": 1})]]
)
def test_there_must_be_a_call_and_each_must_fit_a_known_tool(calls):
    assert not tool_schemas.fit(tools(), calls)


@pytest.mark.parametrize(
    ("schema", "cause"), [({"patternProperties": {"^(a+)+$": {}}}, "timeout"), ({"$ref": "#"}, "client")]
)
def test_a_schema_that_never_ends_fails_the_attempt(url, schema, cause):
    assert causes(run(chat('{"%s!": 1}' % ("a" * 60), schema=schema), target(url))[0]) == [cause]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, "are no JSON schema: at .*type"),
        ({"properties": {"a": {"pattern": "("}}}, "is not a 'regex'"),
        ({"properties": {"a": {"$ref": "#/$defs/none"}}}, "which is not in them"),
        ({"$schema": []}, "are no JSON schema"),
        ("object", "must be a table"),
    ],
)
def test_a_schema_that_is_none_is_refused_with_the_plan(schema, message):
    with pytest.raises(InputError, match=rf"cases\[0\].tools: the parameters of .*{message}"):
        registry.inputs(chat("{}", schema=schema), {}.__getitem__)


def test_a_remote_reference_is_never_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    schema = {"$ref": (tmp_path / "any.json").as_uri()}
    with pytest.raises(InputError, match="nothing is fetched"):
        tool_schemas.validate(tools(schema))
    with pytest.raises(tool_schemas.AttemptError):
        tool_schemas.fit(tools(schema), [("weather", {})])


@pytest.mark.parametrize(
    ("given", "message"), [([], "offered no tool"), ([{"name": "a"}], "each must be"), (tools() * 2, "two are named")]
)
def test_the_tools_must_be_plain(given, message):
    with pytest.raises(InputError, match=message):
        registry.inputs(probe("chat", cases=[{"prompt": "a", "valid_tool_calls": True, "tools": given}]), {}.get)


def test_the_new_keys_take_the_second_version():
    old = {"prompt": "a", "equals": "a"}
    asked = [probe("chat", cases=[old]), probe("chat", cases=[old], stream=False), chat("{}")]
    assert [each.lowest_version() for each in asked] == [1, 2, 2]
