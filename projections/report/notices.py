"""All that must stand beside a verdict, in words, from the gate document. The report and `gates --format` share it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ledger.pointers import pointer_to
from ledger.wording import count, short
from projections.documents.amendments import Change

Json = dict[str, Any]


class Notice(NamedTuple):
    kind: str
    text: str
    pointer: str
    """The branch of the document that it rests on."""
    time: str = ""


def of_candidate(document: Json, label: str) -> Iterator[Notice]:
    candidate, root = document["candidates"][label], pointer_to("/candidates", label)

    def listed(key: str) -> Iterator[tuple[Json, str]]:
        return ((each, f"{root}/{key}/{at}") for at, each in enumerate(candidate[key]))

    for each, at in listed("promotions"):
        kind, stale = ("stale promotion", "; the gate state has changed since") if each["stale"] else ("promotion", "")
        reason = f": {each['reason']}" if each["reason"] else ""
        yield Notice(
            kind, f"by {each['log'][:12]} at gate state {short(each['gate_state'])}{stale}{reason}", at, each["time"]
        )
    for each, at in listed("retracted"):
        yield Notice("retraction", f"run {short(each['run'])}: {each['reason']}", at, each["time"])
    for each, at in listed("pruned"):
        kind, undone = (
            ("retracted pruning", f"; retracted: {each['retracted']}") if each["retracted"] else ("pruning", "")
        )
        yield Notice(kind, each["reason"] + undone, at, each["time"])
    for each, at in listed("redactions"):
        yield Notice("redaction", each["reason"], at, each["time"])
    for each, at in listed("doubts"):
        yield Notice("doubt", f"{each['reason']}; that keeps the candidate from qualifying", at)
    for each, at in listed("disregarded"):
        yield Notice("disregarded", f"{each['kind']} counts for nothing: {each['reason']}", at)
    for each, at in listed("before_amendments"):
        if each["verdict"] != candidate["verdict"]:
            yield Notice("before amendment", f"these runs leave it {each['verdict']} under the plan as it was", at)
    for kind, key in (("earlier recipe", "earlier_recipes"), ("same recipe", "other_plans")):
        for each, at in listed(key):
            yield Notice(kind, _other(each), at)
    warned = {text: at for run, at in listed("runs") if not run["retracted"] for text in run["warnings"]}
    yield from (Notice("warning", text, f"{at}/warnings") for text, at in warned.items())
    for run, at in listed("runs"):
        if not run["retracted"]:
            yield from _of_run(run, at)


def of_plan(document: Json, name: str) -> Iterator[Notice]:
    plan, root = document["plans"][name], pointer_to("/plans", name)
    for at, amendment in enumerate(plan["amendments"]):
        changes = (f"{c['key']} {Change((), c['before'], c['after']).in_words()}" for c in amendment["changes"])
        yield Notice("amendment", "; ".join(changes), f"{root}/amendments/{at}", amendment["time"])
    for at, other in enumerate(plan["withdrawn"]):
        yield Notice("withdrawal", _other(other), f"{root}/withdrawn/{at}")


def causes(document: Json, label: str) -> list[tuple[str | None, str]]:
    """Why a candidate is not qualified: each cause with its gate, if it has one. Empty for one that is."""
    candidate = document["candidates"][label]
    binding = {name: gate for name, gate in candidate["gates"].items() if not gate["advisory"]}
    kinds = {"qualified": (), "pruned": ("pruning",)}.get(candidate["verdict"], ("doubt", "unfinished run"))
    state = {"rejected": "failed", "incomplete": "missing"}.get(candidate["verdict"])
    if state == "missing" and not candidate["runs"] and not candidate["doubts"]:
        return [(None, "no run has been recorded")]
    return [
        *((name, gate["reason"]) for name, gate in binding.items() if gate["state"] == state),
        *((None, notice.text) for notice in of_candidate(document, label) if notice.kind in kinds),
    ]


def _of_run(run: Json, at: str) -> Iterator[Notice]:
    if run["status"] != "completed":
        text = (
            f"run {short(run['id'])} is {run['status']}, "
            "which keeps the candidate from qualifying until it is retracted"
        )
        yield Notice("unfinished run", text, f"{at}/status")
    for role, source in run["sources"].items():
        marks = {
            "contradicts itself": source["discrepancies"],
            "was read again": source["reparsed"],
            "is also in a retracted run": source["also_in_retracted"],
            "is shared with another candidate": source["shared"] and role not in ("log", "gpu"),
        }
        if said := [mark for mark, applies in marks.items() if applies]:
            yield Notice("source", f"the {role} of run {short(run['id'])} {' and '.join(said)}", f"{at}/sources/{role}")


def _other(other: Json) -> str:
    runs = count(len(other["runs"]), "run")
    retracted = "".join(f"; retracted: {retraction['reason']}" for retraction in other["retracted"])
    promoted = "".join("; a stale promotion" if each["stale"] else "; promoted" for each in other["promotions"])
    return (
        f"{other['plan']}/{other['name']} ({short(other['id'])}) is {other['verdict']} on {runs}{retracted}{promoted}"
    )
