"""What the process that makes the load is told."""

from pydantic import BaseModel, ConfigDict

from ledger.plan.draws import Draws
from ledger.plan.probes import Load

SAID = "said"
"""The key of the server's own words, which is taken out of a line before that joins the record."""
DRAIN = b"drain\n"
"""On its standard input: send no more, and wait for what was sent. The end of that input cancels everything."""


class Material(BaseModel):
    """What prompts are made of. One of the three is given."""

    model_config = ConfigDict(defer_build=True)

    ids: list[int] = []
    words: list[str] = []
    """Each is one token after a space."""
    overhead: int = 0
    """The tokens of a chat that has none of the words."""
    cases: list[tuple[str | None, str]] = []
    """The user's own: a system prompt, and a prompt."""


class Job(BaseModel):
    model_config = ConfigDict(defer_build=True)

    probe: Load
    level: float
    material: Material
    url: str
    model: str
    api_key: str | None
    began: float
    """On the clock of `time.monotonic`, which a machine's processes share."""
    draws: Draws
    turn: int
    """How many levels came before it, so that none repeats another's prompts."""
