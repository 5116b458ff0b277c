from ledger.disk.folder import LedgerFolder
from ledger.state.siblings import in_words, siblings
from ledger.verify.verification import verified_history
from tests.support.workspace import CANDIDATE, failed_log, good_log


def three(dtype):
    others = f'[candidates.b]\n{CANDIDATE}settings.dtype = "{dtype}"\n[candidates.c]\n{CANDIDATE}settings.seed = 1\n'
    return CANDIDATE + others


def test_a_bundle_counts_the_runs_of_those_that_it_leaves_out_as_the_ledger_does(workspace):
    workspace.plan(candidate=three("float16"))
    workspace.collect(log=good_log())
    workspace.retract(workspace.collect(candidate="b", log=failed_log(1)))
    workspace.plan(candidate=three("bfloat16"))
    workspace.collect(candidate="b", log=failed_log(2))
    workspace.run("bundle", "a", "--out", "a.zip")
    whole, bundled = (verified_history(LedgerFolder(workspace.folder / name)) for name in ("evidence", "a.zip"))
    assert in_words(siblings(bundled)) == "2 other candidates, with 2 runs: trial/b (2 runs), trial/c (0 runs)"
    assert siblings(whole, [workspace.candidate()["id"]]) == siblings(bundled)
    assert siblings(whole) == []
