"""The gate document as a table for a person."""

from collections.abc import Iterator
from typing import Any

import click

from cli.views.terminal import coloured, say, table
from ledger.wording import count, short
from projections.documents.amendments import Change

Json = dict[str, Any]


def show(document: Json) -> None:
    for at, (label, candidate) in enumerate(document["candidates"].items()):
        if at:
            say()
        flags = (
            ["PROMOTED"] * candidate["promoted"]
            + ["plan amended"] * candidate["amended"]
            + [f"{len(candidate['retracted'])} retracted"] * bool(candidate["retracted"])
        )
        summary = ", ".join([count(len(candidate["runs"]), "run"), *flags])
        click.echo(f"{click.style(label, bold=True)}: {coloured(candidate['verdict'])}  ({summary})")
        gates = candidate["gates"].items()
        table(
            [(name + " (advisory)" * gate["advisory"], gate["state"], gate["reason"]) for name, gate in gates], indent=2
        )
        if footnotes := list(_footnotes(candidate)):
            say("  --")
            table(footnotes, indent=2)
    for name, plan in document["plans"].items():
        if plan["amendments"]:
            say()
            say(f"The plan {name} was amended after evidence arrived:", bold=True)
            table(list(_changes(plan["amendments"])), indent=2)
        if plan["withdrawn"]:
            say()
            say(f"Taken out of the plan {name}:", bold=True)
            table([(other["name"], _other(other)) for other in plan["withdrawn"]], indent=2)


def _footnotes(candidate: Json) -> Iterator[tuple[str, str]]:
    reasons = {retraction["run"]: retraction["reason"] for retraction in candidate["retracted"]}
    for run in candidate["runs"]:
        parts = [run["mode"], "from " + ", ".join(_source(*source) for source in run["sources"].items())]
        text = " ".join(parts) if run["sources"] else run["mode"]
        if run["retracted"]:
            text += f"; RETRACTED: {reasons[run['id']]}"
        elif run["status"] != "completed":
            text += f"; {run['status'].upper()}, which keeps the candidate from qualifying until it is retracted"
        yield f"run {short(run['id'])}", text
    for warning in dict.fromkeys(text for run in candidate["runs"] if not run["retracted"] for text in run["warnings"]):
        yield "warning", warning
    for pruning in candidate["pruned"]:
        undone = f"; RETRACTED: {pruning['retracted']}" if pruning["retracted"] else ""
        yield f"pruning {short(pruning['event'])}", pruning["reason"] + undone
    for promotion in candidate["promotions"]:
        stale = "; STALE: the gate state has changed since" * promotion["stale"]
        yield f"promotion {short(promotion['event'])}", f"on {promotion['time'][:10]} by {promotion['log'][:12]}{stale}"
    for doubt in candidate["doubts"]:
        yield f"event {short(doubt['event'])}", f"{doubt['reason']}; that keeps the candidate from qualifying"
    for remark in candidate["disregarded"]:
        yield f"event {short(remark['event'])}", f"{remark['kind']} counts for nothing: {remark['reason']}"
    for redaction in candidate["redactions"]:
        yield f"redaction {short(redaction['event'])}", redaction["reason"]
    for verdict in dict.fromkeys(each["verdict"] for each in candidate["before_amendments"]):
        if verdict != candidate["verdict"]:
            yield "before amendment", f"these runs leave it {verdict} under the plan as it was"
    for other in candidate["earlier_recipes"]:
        yield "earlier recipe", f"{short(other['id'])} {_other(other)}"
    for other in candidate["other_plans"]:
        yield "same recipe", f"{other['plan']}/{other['name']} {_other(other)}"


def _source(role: str, source: Json) -> str:
    marks = {
        "shared": source["shared"],
        "contradicts itself": source["discrepancies"],
        "reparsed": source["reparsed"],
        **{f"also in retracted run {short(run)}": True for run in source["also_in_retracted"]},
        **{f"{key} {value}": role != "gpu.workload" for key, value in source["scope"].items()},
    }
    shown = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"{role} ({shown})" if shown else role


def _other(other: Json) -> str:
    retracted = "".join(f"; retracted: {retraction['reason']}" for retraction in other["retracted"])
    promoted = "".join("; a promotion that is STALE" if each["stale"] else "; promoted" for each in other["promotions"])
    return f"{other['verdict']} on {count(len(other['runs']), 'run')}{retracted}{promoted}"


def _changes(amendments: list[Json]) -> Iterator[tuple[str, str, str]]:
    for amendment in amendments:
        for change in amendment["changes"]:
            yield amendment["time"][:10], change["key"], Change((), change["before"], change["after"]).in_words()
