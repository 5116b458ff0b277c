"""The gate document for a pull request, as Markdown, and for CI, as JUnit XML."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cli.views.terminal import in_clauses, plain
from ledger.wording import count, mode_in_words, short
from projections.documents.models.gates import Candidate, Gate, Gates
from projections.report import load_table, notices

_SIGNS = {"passed": "✅", "qualified": "✅", "failed": "❌", "rejected": "❌", "missing": "❓", "incomplete": "❓"}
_JUNIT_LINE = 200
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def markdown(document: Gates) -> str:
    blocks = [block for label in document.candidates for block in in_full(document, label)]
    for name in document.plans:
        if listed := as_list(notices.of_plan(document, name)):
            blocks += [f"### The plan {literal(name)}", listed]
    blocks = blocks or [f"{notices.no_plan_in_words(document).capitalize()}."]
    if listed := as_list(notices.of_ledger(document)):
        blocks += ["### Elsewhere in the ledger", listed]
    return "\n\n".join(blocks)


def in_full(document: Gates, label: str, mark: str = "") -> Iterator[str]:
    shown = document.candidates[label]
    modes = [mode_in_words(run.mode) for run in shown.runs if not run.retracted]
    runs = ", ".join(count(modes.count(mode), f"{mode} run") for mode in dict.fromkeys(modes)) or "No run counts"
    yield f"### {literal(label)}{mark and f' ({mark})'}: {signed(shown.verdict)}{unseen(shown)}"
    yield f"{runs}; the plan was amended after evidence arrived." if shown.amended else f"{runs}."
    rows = (f"| {literal(name)} | {state_of(gate)} | {in_a_cell(gate.reason)} |" for name, gate in shown.gates.items())
    yield "\n".join(["| gate | state | why |", "|---|---|---|", *rows])
    yield from curves(shown)
    if listed := as_list(notices.of_candidate(document, label)):
        yield listed


def curves(shown: Candidate, leaving_out: Container[str] = ()) -> Iterator[str]:
    for run, probe, curve, earlier in load_table.latest_curves(shown, leaving_out):
        header, *levels = load_table.rows(curve.axis, curve.levels, curve.slo)
        yield f"{literal(probe)}, run {short(run)}: {load_table.summary(curve)}."
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *levels))
        notes = [f"- **{label}**: {literal(text)}" for label, text in load_table.notes(curve.levels)]
        if notes or earlier:
            yield "\n".join([*notes, *(f"- not shown: {text}" for text in earlier)])


def unseen(shown: Candidate) -> str:
    return f" ({literal(notices.not_seen_in_words(shown.not_seen))})" if shown.not_seen else ""


def state_of(gate: Gate) -> str:
    if gate.advisory:
        return f"{gate.state} (advisory)" if gate.applies else gate.state
    return signed(gate.state)


def in_a_cell(text: str) -> str:
    return literal(text).replace("|", "\\|")


def signed(state: str) -> str:
    return f"{_SIGNS.get(state, '⛔')} {state}"


def as_list(listed: Iterable[notices.Notice]) -> str:
    lines, files = [], []
    for each in listed:
        if each.kind == notices.ALSO_RETRACTED:
            files.append(each.text)
        else:
            lines.append(f"- **{each.kind}**{each.by and f' by {literal(each.by)}'}: {literal(each.text)}")
    if files:
        lines.append(
            f"- **{notices.ALSO_RETRACTED}**: {literal(', '.join(files))}. A retracted run had the very same bytes, "
            "so check that the reason for retracting it does not hold here too"
        )
    return "\n".join(lines)


def literal(text: str) -> str:
    """A code span, since escapes do not stop a forge from making links of addresses and mentions of @names."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {plain(text)} {fence}"


def junit(document: Gates) -> str:
    """A suite for each candidate. Its first case is the verdict, which is green only for `qualified`."""
    root = Element("testsuites", name="evidence gates")
    of_plans = {name: [*notices.of_plan(document, name)] for name in document.plans}
    of_ledger = [*notices.of_ledger(document)]
    for label, candidate in document.candidates.items():
        suite = SubElement(root, "testsuite", name=label)
        verdict = candidate.verdict
        why = "; ".join(f"{gate}: {text}" if gate else text for gate, text in notices.causes(document, label))
        _case(suite, "verdict (all gates)", None if verdict == "qualified" else "failure", verdict, why)
        for name, gate in candidate.gates.items():
            outcomes = {"passed": None} if gate.advisory else {"passed": None, "failed": "failure", "missing": "error"}
            outcome = outcomes.get(gate.state, "skipped")
            _case(suite, notices.gate_title(name, gate), outcome, gate.state, gate.reason)
        _tell(suite, [*of_plans[candidate.plan], *notices.of_candidate(document, label), *of_ledger])
        of_plans[candidate.plan], of_ledger = _again(of_plans[candidate.plan], label), _again(of_ledger, label)
    if not document.candidates:
        suite = SubElement(root, "testsuite", name="ledger")
        _case(suite, "plan", "error", "missing", notices.no_plan_in_words(document))
        _tell(suite, of_ledger)
    for counted in (root, *root):
        for key, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            counted.set(key, str(len(counted.findall(f".//{tag}"))))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + bytes(tostring(root, "us-ascii")).decode()


def _again(told: list[notices.Notice], suite: str) -> list[notices.Notice]:
    """What later suites repeat of the notices that they share with this one: of many, the last of each kind."""
    if len(told) <= notices.MOST_APART:
        return told
    times, last = Counter(each.kind for each in told), {each.kind: each for each in told}
    return [
        each._replace(text=f"{each.text} (the last of {times[kind]:,}, which the suite {suite} lists)")
        if times[kind] > 1
        else each
        for kind, each in last.items()
    ]


def _tell(suite: Element, listed: Iterable[notices.Notice]) -> None:
    lines = (f"{each.kind}{each.by and f' by {each.by}'}: {each.text}" for each in listed)
    SubElement(suite, "system-out").text = "\n".join(_in_xml(line) for line in lines)


def _case(suite: Element, name: str, outcome: str | None, state: str, why: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    first, *rest = in_clauses(_in_xml(f"{state}: {why}" if why else state), _JUNIT_LINE)
    message = {"message": f"{first} ..." if rest else first} if outcome else {}
    SubElement(case, outcome or "system-out", message).text = "\n".join([first, *rest])


def _in_xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", plain(text))
