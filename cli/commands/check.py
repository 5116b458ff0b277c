"""`evidence check`."""

from pathlib import Path

import click

from cli.options import PATH, Exit, json_option, ledger_option
from cli.views.terminal import print_json, say, table, warn
from evidence_ledger.base.handle import Handle
from evidence_ledger.judge import check as operation
from evidence_ledger.judge.check import CheckOutput, ComparedFact
from projections.reasons import sides


@click.command()
@click.argument("candidate")
@click.option("--url", metavar="URL", help="The server, such as http://HOST:8000. Default: the candidate's own url.")
@click.option("--log", type=PATH, metavar="FILE", help="The server's log, which also shows its arguments.")
@click.option("--api-key-env", metavar="NAME", help="The variable that has the key. Default: the candidate's.")
@ledger_option
@json_option
def check(
    candidate: str, url: str | None, log: Path | None, api_key_env: str | None, ledger: Handle, as_json: bool
) -> Exit:
    """Tell whether the server at a URL, or in a log, is the one that qualified.

    It records nothing, and sends no inference request. Exits 0 if it is the same, 1 if it differs or the candidate is
    rejected, and 3 if it shows too little.

    \b
    Examples:
      evidence check fp8-128k --url http://prod:8000
      evidence check fp8-128k --url http://prod:8000 --log vllm.log
    """
    output = operation.check(ledger, candidate, url, log, api_key_env)
    if as_json:
        print_json(output)
    else:
        _show(output)
    return Exit.of(output.outcome)


def _show(output: CheckOutput) -> None:
    say(f"{output.candidate}: {output.headline}", bold=True)
    for doubt in output.doubts:
        if doubt not in output.headline:
            say(f"  {doubt}")
    groups = {"different": output.different, "same": output.same, "not seen": output.not_seen}
    had = "qualified with" if output.verdict == "qualified" else "tested with" if output.runs else "planned with"
    rows = ((state, name, fact) for state, facts in groups.items() for name, fact in facts.items())
    table([(state, name, _values(state, name, fact, had)) for state, name, fact in rows], 2)
    for note in output.notes:
        warn(note, label="note")


def _values(state: str, name: str, fact: ComparedFact, had: str) -> str:
    then, now = sides(fact.qualified, fact.present, name)
    if state == "not seen":
        known = ((f"{had} {then}", fact.qualified), (f"now {now}", fact.present))
        text = ", ".join(words for words, value in known if value is not None)
    elif fact.qualified is None and fact.present is None:
        text = "not set" if state == "same" else ""
    elif then == now:
        text = now if state == "same" else ""
    elif fact.qualified is None:
        text = f"{had}out it, now {now}"
    else:
        text = f"{had} {then}, now {'not set' if fact.present is None else now}"
    return "; ".join(filter(None, (text, fact.note))) or f"{had}out it"
