import json
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from projections.judge.identity import arguments
from projections.judge.identity.declared import arguments_in
from projections.judge.identity.siblings import not_ruled_out
from tests.support.identities import Trial, listed

NAMES = st.sampled_from(["max_num_seqs", "max_model_len", "tp", "tensor_parallel_size", "speculative_config"])
VALUES = st.sampled_from([1, 1.0, 8192, "8K", "1", True, None, "auto", -1, [1], [1, 8192], {"k": 1}, {"k": 8192}])
OPTIONS = st.dictionaries(NAMES, VALUES, max_size=2)


@st.composite
def recipes(draw, engine):
    declared = {name: value for name, value in draw(OPTIONS).items() if value is not None}
    if draw(st.booleans()):
        return {"engine": engine, "settings": declared}
    start = draw(st.sampled_from(["vllm serve {model}", "python -m sglang.launch_server", "./serve.sh"]))
    words = (f"--{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in declared.items())
    return {"engine": engine, "command": [*start.split(), *words]}


@settings(max_examples=150, deadline=None)
@given(st.sampled_from(["vllm", "sglang"]).flatmap(lambda engine: st.lists(recipes(engine), min_size=2)), OPTIONS)
def test_ruling_out_changes_nothing_that_comparing_with_every_sibling_finds(planned, logged):
    own, *others = planned
    trial = Trial(own, listed(**logged), siblings={f"b{at}": each for at, each in enumerate(others)})
    [view] = trial.assessment.views
    found, plan = arguments_in(view), view.entry.plan
    for name in plan.candidates.keys() - not_ruled_out(plan, found):
        as_sibling = type(view)(view.run, view.entry._replace(name=name), frozenset())
        assert arguments._fit(as_sibling, found) is None
    with mock.patch.object(arguments, "not_ruled_out", lambda *_: [*plan.candidates]):
        assert trial.events.assess().identities[0].obstacle == trial.assessment.identities[0].obstacle


def test_only_the_cells_of_a_matrix_with_the_logs_numbers_are_left():
    siblings = {f"b{seqs}": {"settings": {"max_num_seqs": seqs}} for seqs in (4, 8, 16)}
    [view] = Trial({}, listed(max_num_seqs=8), siblings=siblings).assessment.views
    assert not_ruled_out(view.entry.plan, arguments_in(view)) == ["a", "b8"]
