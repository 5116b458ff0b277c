"""Checking the stamps against the auditor's roots, and saying what they prove."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Literal

from cryptography import x509

from ledger import limits, strict_json
from ledger.disk.folder import LedgerFolder
from ledger.errors import DamageError, InputError
from ledger.events.bodies.stamps import LogsStamped
from ledger.plan.draws import Drawn, Draws
from ledger.state import stamps
from ledger.state.run import Run
from ledger.state.stamps import Stamp
from ledger.tlog.timestamp import Token, roots_in
from ledger.verify.full_scan import FullScan
from ledger.wording import count, first_few, short, spell_size

Word = Literal["yes", "no", "inconclusive"]

_MOST_NAMED = 20


def check(folder: LedgerFolder, scanned: FullScan, roots: Path) -> tuple[Word, list[str]]:
    """Only `yes` if every stamp that stands was checked, since outputs tell of each. Raises InputError for `roots`."""
    given, standing = read_roots(roots), stamps.standing(scanned.history)
    proved, wrong, unchecked = dict[str, Token](), list[str](), list[str]()
    for stamp in standing.values():
        try:
            token = _token(folder, stamp)
        except (ValueError, DamageError) as error:
            wrong.append(f"stamp {short(stamp.id)}: {error}")
            continue
        if token.holds_under(given):
            proved[stamp.id] = token
        elif token.names_any_of(given):
            why = f"its signature does not hold under the root of its name in {roots}"
            why += f", or a certificate was not valid at {token.at}"
            if all(each.issuer != each.subject for each in given):
                why = f"{roots} has only intermediate certificates, and no root"
            wrong.append(f"stamp {short(stamp.id)}: {why}")
        else:
            unchecked.append(f"stamp {short(stamp.id)} proves nothing: {roots} has no root for {token.authority}")
    if wrong or (unchecked and not proved):
        return "no", [*wrong, *unchecked]
    withdrawn = [
        f"stamp {short(each.id)} proves nothing, as its reply was redacted"
        for each in scanned.history.of(LogsStamped)
        if each.id not in standing
    ]
    if not proved:
        return "inconclusive", withdrawn or ["the ledger has no stamp: `evidence stamp --tsa URL` records one"]
    checked = {each: standing[each] for each in proved}
    try:
        lines = [*_times(scanned, checked, proved), *_order(folder, scanned, checked), *withdrawn]
    except (ValueError, DamageError) as error:
        return "no", [str(error)]
    return "inconclusive" if unchecked else "yes", [*unchecked, *lines]


def read_roots(path: Path) -> list[x509.Certificate]:
    try:
        with path.open("rb") as stream:
            content = stream.read(limits.ROOTS_BYTES + 1)
        if len(content) > limits.ROOTS_BYTES:
            raise InputError(f"{path} is larger than the limit of {spell_size(limits.ROOTS_BYTES)} for a file of roots")
        return roots_in(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{path} cannot be read as certificates: give the authority's root, in PEM or DER") from None


def _token(folder: LedgerFolder, stamp: Stamp) -> Token:
    """The reply, held to the bytes that follow from the event. Raises ValueError."""
    data = stamps.stamped_bytes(stamp.history.state.trust, stamp.heads)
    with folder.open_object(stamp.body.reply) as stream:
        reply = stream.read(limits.STAMP_BYTES + 1)
    try:
        token = Token.over(data, reply)
    except ValueError as error:
        raise ValueError(f"its reply {error}") from None
    if stamp.body.data.sha256 != sha256(data).hexdigest():
        raise ValueError("the data that it names is not what was stamped")
    if stamp.body.at != token.at:
        raise ValueError(f"it gives the time {stamp.body.at}, and its reply gives {token.at}")
    return token


def _times(scanned: FullScan, checked: Mapping[str, Stamp], tokens: Mapping[str, Token]) -> Iterator[str]:
    reach: dict[str, int] = {}
    revisions = [revision for each in scanned.history.plans.values() for revision in each]
    untold = 0
    for later_ones, stamp in zip(reversed(range(len(checked))), checked.values(), strict=True):
        token, events = tokens[stamp.id], count(sum(stamp.sizes.values()), "event")
        accuracy = f" (give or take {token.accuracy_s:,} s)" if token.accuracy_s else ""
        new = [each for each in revisions if stamp.covers(each.event) and not stamps.is_within(reach, each.event)]
        plans = first_few([f"revision {short(each.id)} of the plan {each.body.plan.name}" for each in new], _MOST_NAMED)
        among = f", with {plans}" if plans else ""
        if new or later_ones < _MOST_NAMED:
            signed = f"stamp {short(stamp.id)}, signed by {token.authority}"
            yield f"{events} existed by {token.at}{accuracy}{among}: {signed}"
        else:
            untold += 1
        reach |= {origin: max(size, reach.get(origin, 0)) for origin, size in stamp.sizes.items()}
    if untold:
        yield f"other stamps that hold, and are the first to cover no plan: {untold:,}"
    own = {each.id: each.event for stamp in checked.values() for each in (stamp, *stamp.seen)}.values()
    later = sum(log.checkpoint.size for log in scanned.logs.values()) - sum(reach.values())
    later -= sum(not stamps.is_within(reach, event) for event in own)
    yield f"events that no stamp covers, besides the stamps' own: {later:,}"


def _order(folder: LedgerFolder, scanned: FullScan, checked: Mapping[str, Stamp]) -> Iterator[str]:
    """Raises ValueError for a run whose prompts do not follow from the stamp that it names."""
    groups: dict[str, list[str]] = {}
    for run in scanned.history.runs.values():
        if run.mode == "launched" and not run.late:
            named = f"{short(run.id)} ({run.entry.name})"
            groups.setdefault(_order_of(folder, scanned, run, checked), []).append(named)
    for words, runs in groups.items():
        yield f"{words}: {'run' if len(runs) == 1 else 'runs'} {first_few(runs, _MOST_NAMED)}"


def _order_of(folder: LedgerFolder, scanned: FullScan, run: Run, checked: Mapping[str, Stamp]) -> str:
    name, stamp = run.entry.plan.name, stamps.before(run, checked)
    unproved = f"nothing shows that the plan {name} came first, as"
    if not stamps.random_probes(run.entry.plan):
        return f"{unproved} {stamps.NO_RANDOM_PROMPTS}"
    if not stamp:
        return f"{unproved} the prompts depend on no checked stamp of it"
    if not sum(_answered(folder, run, probe, stamp) for probe in stamps.random_probes(run.entry.plan)):
        return f"{unproved} no record here shows an answer to a prompt from stamp {short(stamp.id)}"
    plan = f"the plan {name}"
    if stamps.is_amended_since(run, scanned.history):
        plan = f"revision {short(run.entry.revision.id)} of {plan}, which has been amended since,"
    return f"{plan} came first, as the server answered prompts that follow from stamp {short(stamp.id)}"


def _answered(folder: LedgerFolder, run: Run, probe: str, stamp: Stamp) -> int:
    """Draws again what a probe's record kept, and counts the prompts among those that the server has counted."""
    evidence = run.replacements.get(probe) or run.evidence.get(probe)
    if not evidence or evidence.body.file.object in run.erased:
        return 0
    draws, answered = Draws.of(stamp.body.reply.sha256, run.id).under(probe), 0
    with folder.open_object(evidence.body.file.object) as stream:
        for number, line in enumerate(stream, 1):
            try:
                answered += b'"drawn"' in line and line.endswith(b"\n") and _is_answer(line, draws)
            except ValueError:
                place = f"run {short(run.id)}, line {number:,} of the record of {probe}"
                raise ValueError(f"{place}: the prompt does not follow from stamp {short(stamp.id)}") from None
    return answered


def _is_answer(line: bytes, draws: Draws) -> bool:
    match strict_json.loads(line.decode()):
        case {"drawn": kept, **rest}:
            if not draws.gives(drawn := Drawn.model_validate(kept)):
                raise ValueError
            return drawn.is_telling and bool(rest.get("prompt_tokens"))
    return False
