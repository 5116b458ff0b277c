"""Checking a ledger, a bundle, a proof or a report. An auditor has to trust what this loads, so it loads little."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.keys import parse_key, with_names
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.base.siblings import Sibling
from ledger.disk import git
from ledger.disk.conflicts import ends_in_conflict
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.decisions import CandidatePruned
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.stamps import LogsStamped
from ledger.state.history import History
from ledger.verify import old_copy, verification

_OUTCOMES: dict[str, Outcome] = {"yes": "holds", "no": "failed", "inconclusive": "inconclusive"}


class Answer(Output):
    answer: Literal["yes", "no", "inconclusive", "not_asked", "excerpt"]
    details: list[str]


class LogHead(Output):
    size: int
    root: str


class VerifyOutput(Output):
    """`evidence verify --json`. `result` is `no` if any answer is, else `inconclusive` if any is, else `yes`.

    Only a report or an attestation has `follows` and `current`, only an attestation `signed`, and only a bundle
    `siblings`. `writers` has the name of each log's writer.
    """

    result: Literal["yes", "no", "inconclusive"]
    authentic: Answer
    objects: Answer
    trusted: Answer
    consistent: Answer
    complete: Answer
    supported: Answer
    stamped: Answer
    signed: Answer | None = None
    follows: Answer | None = None
    current: Answer | None = None
    owner: str | None
    logs: dict[str, LogHead]
    writers: dict[str, str]
    siblings: list[Sibling] = []
    notes: list[str]

    @property
    def answers(self) -> dict[str, Answer]:
        return {question: value for question, value in self if isinstance(value, Answer)}

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES[self.result]


def verify(
    ledger: Handle,
    trust: Sequence[str],
    pin: Path | None,
    deep: bool,
    *,
    path: Path | None = None,
    extends: Sequence[Path] = (),
    tsa_root: Path | None = None,
) -> VerifyOutput:
    """Damage is an answer, not an error. The file of checkpoints, `pin`, is made or advanced only on a yes.

    `path` is a report or an attestation to check against `ledger`, or else what to check in its place.
    """
    received = None
    if path and _is_about_a_ledger(path):
        from evidence_ledger.publish.received import read

        received = read(path)
        if not ledger.named and not ledger.exists():
            raise InputError(
                f"{path} is checked against its evidence: give --ledger with a bundle's zip file or a ledger"
            )
    elif path:
        if ledger.named and path.is_file():
            ledger.notify(f"{path} is no report or attestation, so it is checked alone, and {ledger.named} is not read")
        if not path.exists():
            raise InputError(f"{path} is not a ledger, nor any file: it does not exist")
        ledger = Handle(path, ledger.notify)
    keys, pinned = [parse_key(text) for text in trust], _pinned(ledger, pin) if pin else None
    if not _is_proof(ledger.path):
        check = _deep_check if deep else None
        found = verification.verify(ledger.path, ledger.home, keys, pinned, check, git.opened)
    elif pin or deep or extends or tsa_root or received:
        raise InputError(
            f"{ledger.path} is the proof of one event, and --pin, --deep and the other checks need a ledger or a bundle"
        )
    else:
        from ledger.verify.proofs import verify_proof

        found = verify_proof(ledger.path, ledger.home, keys)
    lacks = []
    if found.read:  # what the copy is known to lack is noted, and changes none of the answers so far
        known = old_copy.known_of(found.read[0], found.read[1].state, ledger.home)
        found, lacks = replace(found, notes=[*found.notes, *known.warnings]), known.lacks
    found = _further(found, extends, tsa_root, lacks)
    if received:
        from evidence_ledger.publish.verify_file import answers

        found = replace(found, answers=found.answers | answers(received, found, lacks))
    if pin and found.result == "yes":
        from ledger.tlog.checkpoint_file import write_pins

        write_pins(pin, found.checkpoints)
    if pin and not pinned:
        made = "it has been made for next time" if found.result == "yes" else "it is made only when every answer is yes"
        told = f"{pin} did not exist, so nothing was compared with it; {made}. --extends takes a file that must exist"
        found = replace(found, notes=[*found.notes, told])
    return _output(found)


def _is_about_a_ledger(path: Path) -> bool:
    """A file with an honest bundle appended is a zip file too. What its reader would take it for is what is checked."""
    if not path.is_file() or "htm" in path.suffix.lower() or path.name.lower().endswith(".intoto.json"):
        return path.is_file()
    with path.open("rb") as stream:
        return not (stream.read(2) == b"PK" or _is_proof(path))


def _is_proof(path: Path) -> bool:
    if not path.is_file():
        return False
    from ledger.verify.proofs import is_proof

    return is_proof(path)


def _pinned(ledger: Handle, pin: Path) -> dict[str, bytes]:
    from evidence_ledger.base.destinations import check_pin
    from ledger.tlog.checkpoint_file import read_pins

    check_pin(ledger, pin)
    if ends_in_conflict(pin):
        raise InputError(f"{pin} has a git conflict: verify with each side's file in turn, and keep the last")
    return read_pins(pin)


def _further(
    found: verification.Verification, extends: Sequence[Path], roots: Path | None, lacks: Sequence[old_copy.Lack]
) -> verification.Verification:
    answers = dict(found.answers)
    if extends and found.read:
        from evidence_ledger.publish.extends import consistent

        answers["consistent"] = consistent(answers["consistent"], extends, *found.read, lacks)
    if roots and found.read:
        from ledger.verify import stamps

        answers["stamped"] = verification.Answer(*stamps.check(*found.read, roots))
    elif roots:
        answers["stamped"] = answers["objects"]  # which says why it was not checked
    else:
        unchecked = len(found.read[1].history.of(LogsStamped)) if found.read else 0
        left = f"unchecked stamps: {unchecked:,}; " if unchecked else ""
        told = f"{left}--tsa-root FILE checks timestamps against their authority's root"
        answers["stamped"] = verification.Answer("not_asked", [told])
    return replace(found, answers=answers)


def _output(found: verification.Verification) -> VerifyOutput:
    trust = found.read[1].state.trust if found.read else None
    notes, more = [with_names(note, trust) for note in found.notes], {}
    if found.read and found.read[0].bundle:
        from ledger.state.siblings import in_words, siblings

        left_out = siblings(found.read[1].history)
        more["siblings"] = Sibling.listed(left_out)
        notes += [f"this bundle leaves out {in_words(left_out)}"] if left_out else []
    return VerifyOutput(
        result=found.result,
        **{
            question: Answer(answer=each.word, details=[with_names(detail, trust) for detail in each.details])
            for question, each in found.answers.items()
        },
        owner=str(found.owner) if found.owner else None,
        logs={each.origin: LogHead(size=each.size, root=each.root.hex()) for each in found.checkpoints},
        writers={origin: listing.label for origin, listing in trust.logs.items()} if trust else {},
        notes=notes,
        **more,
    )


def _deep_check(folder: LedgerFolder, history: History) -> verification.Answer:
    from collectors.deep_check.checks import rederive

    return rederive(folder, history, _check_forecasts, _verdict_changes)


def _verdict_changes(recorded: History, reread: History) -> Iterable[str]:
    """The judge is loaded only for a ledger that earlier parsers read."""
    from projections.verdict_changes import verdict_changes

    return verdict_changes(recorded, reread)


def _check_forecasts(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """The arithmetic is loaded only for a ledger that has a forecast, or a pruning that names one."""
    if not any(history.of(FactsModeled)) and not any(each.body.forecast for each in history.of(CandidatePruned)):
        return [], []
    from evidence_ledger.judge.forecasting import rederive

    return rederive(folder, history)
