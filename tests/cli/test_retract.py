"""`evidence retract`, given several ids."""

from tests.support.workspace import failed_log


def test_all_are_retracted_or_none_and_each_once(workspace):
    workspace.plan()
    first, second, third = (workspace.collect(log=failed_log(each)) for each in range(3))
    workspace.refused("retract", first, workspace.events("plan.frozen")[0]["id"], "--reason", "a slip")
    assert workspace.events("run.retracted") == []

    workspace.retract(first)
    done = workspace.run("retract", first, second, second[:8], third, "--reason", "a slip", "--json").json
    assert [(each["run"], each["changed"]) for each in done["retractions"]] == [
        (first, False),
        (second, True),
        (third, True),
    ]
    assert len(workspace.events("run.retracted")) == 3


def test_someone_without_a_key_is_told_that_it_takes_an_approver(workspace):
    workspace.plan()
    run = workspace.collect(log=failed_log())
    refused = workspace.run("retract", run, "--reason", "a slip", home=workspace.home.with_name("other"), code=2)
    assert "it takes an approver to retract" in refused.err
