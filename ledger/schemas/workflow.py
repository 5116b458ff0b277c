"""The workflow packet, `operator-workflow/v1`: the strict contract, and the promotion rules of both dialects."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from ledger.events.bodies.documents import Discrepancy
from ledger.plan.comparison import same
from ledger.schemas.shapes import Open, misshapen

SCHEMA = "operator-workflow/v1"
PROMOTION_TOOL = "serves_promote"
APPROVED_CALL: dict[str, Any] = {"name": PROMOTION_TOOL, "ok": True, "dry_run": False, "confirmed": True, "error": None}
APPROVAL: dict[str, Any] = {"human_approved": True, "applied": True, "returncode": 0}
PRIOR_MARKS = {"advisory_only": True, "promotion_quality_evidence": False}
VOICE_WORD = re.compile(r"(?<![a-z0-9])(?:voice|stt|tts|realtime)(?![a-z0-9])", re.IGNORECASE)

Recommendation = Literal["promote", "do_not_promote", "needs_more_data", "blocked"]
HumanGate = Literal["not_required", "confirm_required", "human_required", "blocked"]

_REVIEW_SHAPES = {"request": dict, "gate_state": dict, "targets": list, "artifacts": dict, "recommendation": dict}
_VOICE_KINDS = ("voice-benchmark", "voice-sidecar-render")
_VOICE_MARKS = {"evidence_scope": "voice-pipeline", "promotion_quality_evidence": False}
_PATH_WORDS = {"path", "file", "filename", "dir", "directory", "root", "roots"}


class _Tool(Open):
    name: Annotated[str, Field(min_length=1)]
    source_class: Literal["mcp", "controller", "cli", "manual", "fixture"]
    ok: bool
    dry_run: bool
    confirmed: bool
    target: Any
    error: Any


class _Artifact(Open):
    path: str
    kind: str | None = None
    evidence_scope: str | None = None


class _Strict(Open):
    schema_version: Literal["operator-workflow/v1"]
    request: str
    gate_state: HumanGate
    targets: dict[str, Any]
    tools_used: list[_Tool]
    artifacts: list[Any]
    advisory_priors: list[Open]
    recommendation: Recommendation
    human_gate_required: bool
    promoted: bool


def is_packet(document: dict[str, Any]) -> bool:
    return SCHEMA in (document.get("schema_version"), document.get("schema"))


def is_strict(packet: dict[str, Any]) -> bool:
    """Whether it is meant for the strict contract: it has none of the shapes that only reviews have."""
    return "schema_version" in packet and not any(isinstance(packet.get(k), s) for k, s in _REVIEW_SHAPES.items())


def check(packet: dict[str, Any]) -> list[Discrepancy]:
    return check_strict(packet) if is_strict(packet) else list(_promotion_rules(packet, strict=False))


def check_strict(packet: dict[str, Any]) -> list[Discrepancy]:
    """All of the contract but where a path leads, which depends on the machine that reads the packet."""
    try:
        _Strict.model_validate(packet)
    except ValidationError as error:
        return [*misshapen(error), *_promotion_rules(packet, strict=True)]
    found = [] if packet["request"].strip() else [Discrepancy(pointer="/request", message="it must not be blank")]
    for at, prior in enumerate(packet["advisory_priors"]):
        found += _unmarked(f"/advisory_priors/{at}", prior, PRIOR_MARKS, "in a prior")
    about_voice = _is_about_voice(packet)
    for at, artifact in enumerate(packet["artifacts"]):
        found += _artifact_rules(f"/artifacts/{at}", artifact, about_voice)
    return [*found, *_promotion_rules(packet, strict=True)]


def _promotion_rules(packet: dict[str, Any], strict: bool) -> Iterator[Discrepancy]:
    tools, promoted = packet.get("tools_used"), packet.get("promoted", False)
    if not strict and not isinstance(promoted, bool):
        yield Discrepancy(pointer="/promoted", message="it must be true or false")
    if isinstance(tools, list) and any(map(_is_approval, tools)):
        return
    if promoted is True:
        yield Discrepancy(pointer="/promoted", message=f"it is true, and tools_used has no approved {PROMOTION_TOOL}")
    if _recommends_promotion(packet.get("recommendation")):
        gates = {"human_gate_required": True, **({"gate_state": "human_required"} if strict else {})}
        yield from _unmarked("", packet, gates, "while a recommended promotion is not approved")


def _recommends_promotion(recommendation: Any) -> bool:
    said = recommendation.get("promotion") if isinstance(recommendation, dict) else recommendation
    return isinstance(said, str) and re.match(r"\s*promote\b", said, re.IGNORECASE) is not None


def _is_approval(tool: Any) -> bool:
    if not isinstance(tool, dict) or not _has(tool, APPROVED_CALL):
        return False
    holders = (tool, *map(tool.get, ("result", "data", "output")))
    return any(isinstance(holder, dict) and _has(holder, APPROVAL) for holder in holders)


def _has(holder: dict[str, Any], marks: dict[str, Any]) -> bool:
    return all(same(holder.get(key), value) for key, value in marks.items())


def _unmarked(pointer: str, holder: dict[str, Any], marks: dict[str, Any], when: str) -> list[Discrepancy]:
    return [
        Discrepancy(pointer=f"{pointer}/{key}", message=f"it must be {str(value).lower()} {when}")
        for key, value in marks.items()
        if not same(holder.get(key), value)
    ]


def _artifact_rules(pointer: str, artifact: Any, about_voice: bool) -> Iterator[Discrepancy]:
    is_bare = isinstance(artifact, str)
    try:
        read = _Artifact.model_validate({"path": artifact} if is_bare else artifact)
    except ValidationError as error:
        yield from misshapen(error, pointer)
        return
    if read.path in ("", "-") or "\0" in read.path or read.path.endswith("/"):
        yield Discrepancy(pointer=pointer if is_bare else f"{pointer}/path", message="it must be the path of a file")
    if read.kind in _VOICE_KINDS:
        yield from _unmarked(pointer, artifact, _VOICE_MARKS, "in a voice artifact")
    elif about_voice:
        kinds = " or ".join(_VOICE_KINDS)
        yield Discrepancy(pointer=pointer, message=f"a packet about voice may list only artifacts of the kind {kinds}")


def _is_about_voice(packet: dict[str, Any]) -> bool:
    described = [each for each in packet["artifacts"] if isinstance(each, dict)]
    words = [
        *packet["request"].split(),
        *_symbols(packet["targets"]),
        *(tool["name"] for tool in packet["tools_used"]),
        *(str(each.get(key)) for each in described for key in ("kind", "evidence_scope")),
    ]
    return any(VOICE_WORD.search(word) and not re.search(r"[/\\]|\.\w", word) for word in words)


def _symbols(node: Any) -> Iterator[str]:
    """The keys and texts of a branch, apart from those under a key that speaks of a path."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _symbols(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if _PATH_WORDS.isdisjoint(map(str.lower, re.split(r"[_-]|(?<=[a-z0-9])(?=[A-Z])", key))):
                yield from _symbols([key, value])
