"""The ledger's own business: whose it is."""

from ledger.bodies.base import Body


class LedgerCreated(Body):
    kind = "ledger.created"

    id: str
    format: int
    owner: str

    def summary(self) -> str:
        return f"owner {self.owner}"
