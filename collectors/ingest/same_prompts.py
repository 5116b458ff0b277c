"""The stored files that hold a drift probe's prompts: its cases as text, and each of its records as token ids."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ledger.events.bodies.base import ObjectRef
from ledger.state.history import History
from ledger.state.revisions import Revision
from ledger.wording import short


class _Holder(NamedTuple):
    objects: list[ObjectRef]
    """The fullest first."""
    prompts: set[object]
    in_words: str


def same_prompts(history: History, erasing: Collection[ObjectRef]) -> dict[ObjectRef, str]:
    """The others that may hold the prompts of these, with what each is."""
    holders, gone = [*_holders(history)], {*erasing, *history.state.erased_objects}
    prompts = {key for each in holders if not set(each.objects).isdisjoint(erasing) for key in each.prompts}
    return {
        left[0]: each.in_words
        for each in holders
        if each.prompts & prompts and (left := [ref for ref in each.objects if ref not in gone])
    }


def _holders(history: History) -> Iterator[_Holder]:
    for revision in history.revisions.values():
        for role in revision.body.plan.drift_probes:
            for path, file in revision.body.inputs.get(role, {}).items():
                yield _Holder([file.object], _prompts(revision, role), f"the file of cases {path}")
    for run in history.runs.values():
        for role in run.entry.plan.drift_probes:
            parts = (run.evidence.get(role), *run.pieces.get(role, ()))
            words = f"the record {role} of {run.entry.label}, run {short(run.id)}"
            yield _Holder([each.body.file.object for each in parts if each], _prompts(run.entry.revision, role), words)


def _prompts(revision: Revision, role: str) -> set[object]:
    """A file that was edited is taken to have kept some of its cases. None stands for the built-in ones."""
    return {key for path, file in revision.body.inputs.get(role, {}).items() for key in (path, file.object)} or {None}
