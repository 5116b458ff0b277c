"""What a capsule needs declared and no run can observe: the `capsule` table of a candidate."""

from ledger.model import Model


class Capsule(Model):
    pass
