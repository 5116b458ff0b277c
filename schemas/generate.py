"""Writes the JSON Schemas in this folder from their models. `make schemas` runs it."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import WithDefaultSchema

from evidence_ledger.decide import promote, prune, redact, reparse, retract, review
from evidence_ledger.judge import check, compare, explain, fit_output, parse, status
from evidence_ledger.plumbing import append, digest, log, objects
from evidence_ledger.publish import bundle, export, project, proof, report, verify
from evidence_ledger.record import collect, import_, init, new, pin, plan, run, stamp
from evidence_ledger.share import sync, writers
from projections.documents.models.by_file import MODELS

FOLDER = Path(__file__).parent

OUTPUTS: dict[str, type[BaseModel]] = {
    "init": init.InitOutput,
    "new": new.NewOutput,
    "plan": plan.PlanOutput,
    "collect": collect.CollectOutput,
    "run": MODELS["gates.json"],
    "run-dry-run": run.DryRunOutput,
    "pin": pin.PinOutput,
    "stamp": stamp.StampOutput,
    "import-document": import_.ImportDocumentOutput,
    "import-folder": import_.ImportFolderOutput,
    "gates": MODELS["gates.json"],
    "status": status.StatusOutput,
    "compare": compare.CompareOutput,
    "check": check.CheckOutput,
    "explain": explain.ExplainOutput,
    "explain-document": explain.ExplainDocumentOutput,
    "fit": fit_output.FitOutput,
    "fit-recipe": fit_output.FitRecipeOutput,
    "parse": parse.ParseOutput,
    "review": review.ReviewOutput,
    "prune": prune.PruneOutput,
    "promote": promote.PromoteOutput,
    "retract": retract.RetractOutput,
    "retract-several": retract.RetractSeveralOutput,
    "redact": redact.RedactOutput,
    "reparse": reparse.ReparseOutput,
    "project": project.ProjectOutput,
    "project-check": project.ProjectCheckOutput,
    "report": report.ReportOutput,
    "export": export.ExportOutput,
    "bundle": bundle.BundleOutput,
    "proof": proof.ProofOutput,
    "attest": MODELS["envelope.json"],
    "verify": verify.VerifyOutput,
    "writer-new": writers.WriterNewOutput,
    "writer-add": writers.WriterAddOutput,
    "writer-list": writers.WriterListOutput,
    "writer-revoke": writers.WriterRevokeOutput,
    "writer-pem": writers.WriterPemOutput,
    "owner-rotate": writers.OwnerRotateOutput,
    "owner-add-recovery": writers.RecoveryAddOutput,
    "owner-recover": writers.OwnerRotateOutput,
    "push": sync.SyncOutput,
    "pull": sync.SyncOutput,
    "append": append.AppendOutput,
    "put": objects.PutOutput,
    "log": log.LogOutput,
    "digest": digest.DigestOutput,
}
"""What `--json` prints, by the command's name and, where it has several shapes, a word for the shape."""


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        """It would only repeat the key."""
        return False

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        """A default in a model only says that the key may be absent."""
        return self.generate_inner(schema["schema"])


def schemas() -> dict[Path, str]:
    """Each file's text."""
    models = {f"commands/{name}": model for name, model in OUTPUTS.items()}
    models |= {f"documents/{name.removesuffix('.json')}": model for name, model in MODELS.items()}
    return {FOLDER / f"{name}.schema.json": _text(model) for name, model in models.items()}


def _text(model: type[BaseModel]) -> str:
    schema = {"$schema": _Generator.schema_dialect, **model.model_json_schema(schema_generator=_Generator)}
    return json.dumps(json.loads(json.dumps(schema), object_hook=_opened), indent=2) + "\n"


def _opened(part: dict[str, Any]) -> dict[str, Any]:
    """Our models are closed, but a later release may add keys, and its output must still fit today's schema."""
    if part.get("additionalProperties") is False:
        del part["additionalProperties"]
    return part


def main() -> None:
    texts = schemas()
    for path in set(FOLDER.glob("*/*.schema.json")) - texts.keys():
        path.unlink()
    for path, text in texts.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
