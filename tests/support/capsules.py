"""A candidate's capsule as `project` writes it, and pins that need no hub."""

import hashlib
import json
import re
from dataclasses import dataclass

from jsonschema import Draft202012Validator

from ledger.events.bodies.pins import ModelClaims, ModelFile, SourcePinned
from ledger.schemas import kingdom
from tests.support.shared_data import REPOSITORY, SHARED
from tests.support.traces import check_traces, leaves
from tests.support.workspace import CANDIDATE, MODEL, REVISION, good_log

EXACT = f'{CANDIDATE}revision = "{REVISION}"\n'
VERSIONED = f'{EXACT}capsule.engine_version = "0.9.1"\n'
FIXED_WORDS = (
    *("/schema", "/kind", "/non_claims/", "/privacy/excluded/", "/disclosures/", "/terms/0/field"),
    *("/subject/kind", "/predicate_type", "/backend/observations/"),
)
WEIGHTS = b"not really weights"
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()


@dataclass
class Capsule:
    release: dict | None
    profile: dict | None
    evaluation: dict | None
    left_out: dict

    def basis(self, field):
        """How the sentences that name a field of the profile begin."""
        sentences = (text.rstrip(".").rpartition(": ") for text in self.profile["determinism"]["known_nondeterminism"])
        return " ".join(words.split()[0] for words, _, fields in sentences if field in fields.split(", "))

    @property
    def results(self):
        return {metric["name"]: metric["value"] for metric in self.evaluation["evaluation"]["results"]}

    @property
    def settings(self):
        return {each["name"]: each["value"] for each in self.profile["backend"]["observations"]}

    def told(self, key):
        return " | ".join(self.evaluation["evaluation"][key])


def capsule(workspace, folder="trial/a"):
    """Projects it, and holds whatever was written to the format's rules and to its trace."""
    left_out = workspace.run("project", "--out", "out", "--json").json["left_out"]
    paths = {stem: workspace.folder / f"out/{folder}/{stem}.json" for stem in ("release", "profile", "evaluation")}
    records = [kingdom.parse(path.read_bytes()) if path.exists() else None for path in paths.values()]
    release, profile, evaluation = records
    if profile:
        assert kingdom.check_set(release, profile, [evaluation] if evaluation else []) == []
    if release:
        assert kingdom.check(release) == []
        assert all(
            pointer.startswith(FIXED_WORDS) for pointer in check_traces(workspace, workspace.folder / "out" / folder)
        )
    if SHARED.is_dir():
        schema = Draft202012Validator(json.loads((SHARED / "data/documents/kingdom/schema.json").read_bytes()))
        assert all(map(schema.is_valid, filter(None, records)))
    return Capsule(*records, {stem: " | ".join(left_out.get(f"{folder}/{stem}.json", [])) for stem in paths})


def pin(workspace, **fields):
    body = SourcePinned(retrieved_at="2025-05-06T07:08:09Z", mutability="immutable", assertor="them", **fields)
    with workspace.writer().commit() as commit:
        commit.add(body)


def pin_model(workspace, shards=1, size=None, **claims):
    files = [
        ModelFile(path=f"model-{at}.safetensors", size=size or len(WEIGHTS), claimed_sha256=SHA256)
        for at in range(shards)
    ]
    files += [ModelFile(path="config.json", size=2, sha256="c" * 64), ModelFile(path="notes.txt", size=1)]
    pin(
        workspace,
        source="hub",
        name=MODEL,
        locator=f"https://huggingface.co/{MODEL}/tree/{REVISION}",
        revision=REVISION,
        sha256="1" * 64,
        size=99,
        files=files,
        claims=ModelClaims(committed_at="2025-01-02T03:04:05Z", **claims),
    )


def with_arguments(text, start=0):
    return good_log(start).replace("'max_num_seqs': 4", f"'max_num_seqs': 4, {text}")


def unexplained_gaps(*documents):
    """The empty or unknown fields that docs/documents.md gives no reason for."""
    explained = (REPOSITORY / "docs/documents.md").read_text().partition("## Fields that stay empty")[2]
    explained = explained.partition("\n## ")[0]
    ends = tuple(f"/{name.replace('.', '/')}" for name in re.findall(r"`([\w.]+)`", explained))
    empty = [
        pointer
        for document in documents
        for pointer, value in leaves(document)
        if value in (None, "", [], {}) or re.search("^unknown$|not observed$|not recorded", str(value))
    ]
    return [pointer for pointer in empty if not re.sub(r"/kernels/\d+", "", pointer).endswith(ends)]
