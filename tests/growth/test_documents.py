"""Documents and views grow no faster than a plan's candidates, its revisions, or the plans that share a recipe."""

import io
from contextlib import redirect_stdout

import pytest

from cli.views import gate_formats, gate_table
from ledger.errors import InputError
from ledger.events.bodies.plans import PlanFrozen
from ledger.plan.plan import Plan
from projections.documents import catalog
from projections.documents.gate_document import gates_of
from projections.report.page import render
from tests.support.growth import lines_executed, steeper_than
from tests.support.identities import STARTED, listed
from tests.support.in_memory import MODEL, Events, file_of

TIMES = 4
VERSUS = {"fast": {"require": ["score.ms <= 2 * baseline.score.ms"]}}


def run(events, name, ms=100):
    events.turn_to(name)
    settings = events.entry.candidate.settings
    events.run(listed(**settings) | {"engine.version": "0.30.0", "engine.max_model_len": 512}, {"ms": ms})


def freeze(events, amends=None, **changes):
    plan = Plan.model_validate(events.entry.plan.stored() | changes)
    events.plan = events.add(PlanFrozen(plan=plan, file=file_of(plan.stored()), amends=amends))


def sweep(size, gates=STARTED, runs=1, baseline=None, **keys):
    names = ["a", *(f"c{at}" for at in range(1, size))]
    candidates = {name: {"model": MODEL, "settings": {"max_num_seqs": at + 1}} for at, name in enumerate(names)}
    for name in names[1:] if baseline else ():
        candidates[name]["baseline"] = baseline
    events = Events(gates, candidates=candidates, **keys)
    for at, name in enumerate(names * runs):
        run(events, name, 100 + at / 7)
    return events


def ranked_sweep(size):
    return sweep(size, STARTED | VERSUS, baseline="a", objective={"minimize": "score.ms"})


def repeated(runs):
    return sweep(2, STARTED | VERSUS, runs, baseline="a")


def shared_recipe(plans):
    events = sweep(1)
    for at in range(1, plans):
        freeze(events, name=f"p{at}")
        run(events, f"p{at}/a")
    return events


def amended(times):
    events = sweep(3)
    for at in range(times):
        freeze(events, events.plan, gates=STARTED | {"fast": {"require": [f"score.ms < {at}"]}})
    return events


class NoFiles:
    def __getattr__(self, name):
        def refuse(*_):
            raise InputError("no file is stored")

        return (lambda _: "log") if name == "layout" else refuse


def project(history):
    return b"".join(catalog.project(history).files().values())


def gates(history):
    document = gates_of(history, history.entries())
    with redirect_stdout(io.StringIO()) as table:
        gate_table.show(document)
    return table.getvalue() + gate_formats.markdown(document) + gate_formats.junit(document)


def report(history):
    return render(history, history.entries(), NoFiles())


def measured(show, events):
    """The lines executed, and the size of what is shown. A history is judged only once, so each try has its own."""
    histories, sizes = [events.history(), events.history()], []
    return lines_executed(lambda: sizes.append(len(show(histories.pop())))), sizes[-1]


@pytest.mark.parametrize(
    ("campaign", "few", "show"),
    [
        (ranked_sweep, 4, project),
        (ranked_sweep, 5, report),
        (shared_recipe, 7, gates),
        (shared_recipe, 7, report),
        (amended, 6, gates),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_work_and_output_are_in_proportion(campaign, few, show):
    (few_lines, small), (many_lines, large) = (measured(show, campaign(size)) for size in (few, TIMES * few))
    assert steeper_than(TIMES, few_lines, many_lines) == {}
    assert small < large < 1.1 * TIMES * small


def test_the_traces_of_runs_against_a_baseline_are_in_proportion_to_the_runs():
    small, large = (len(project(repeated(runs).history())) for runs in (5, TIMES * 5))
    assert small < large < TIMES * small


def test_the_trace_of_many_recommended_candidates_is_in_proportion_to_them():
    files = (catalog.project_for(sweep(size).history(), "p/packet.json").files() for size in (10, TIMES * 10))
    small, large = (len(each["p/packet.trace.json"]) for each in files)
    assert small < large < TIMES * small


def test_junit_repeats_no_long_list_of_amendments_for_each_candidate():
    history = amended(9).history()
    junit = gate_formats.junit(gates_of(history, history.entries()))
    assert (junit.count("amendment by"), junit.count("(the last of 9, which the suite a lists)")) == (9 + 2, 2)
