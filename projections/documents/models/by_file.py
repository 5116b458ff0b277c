"""Which model each file has."""

from pydantic import BaseModel

from ledger.schemas.dsse import Envelope
from ledger.schemas.kingdom.attestation import Attestation
from ledger.schemas.kingdom.profile import Profile
from ledger.schemas.kingdom.release import Release
from projections.documents.models.gates import Gates
from projections.documents.models.packet import ReviewPacket, StrictPacket
from projections.documents.models.qualification import Qualification
from projections.documents.models.statement import Statement
from projections.documents.models.trace import Trace

MODELS: dict[str, type[BaseModel]] = {
    "gates.json": Gates,
    "packet.json": ReviewPacket,
    "packet-strict.json": StrictPacket,
    "qualification.json": Qualification,
    "release.json": Release,
    "profile.json": Profile,
    "evaluation.json": Attestation,
    "trace.json": Trace,
    "statement.json": Statement,
    "envelope.json": Envelope,
}
