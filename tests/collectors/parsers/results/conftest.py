import io
import json

import pytest

from ledger.plan.sources import Source


@pytest.fixture(scope="session")
def read():
    """Reads bytes, text or a JSON value in a format. A selector is a path, or a path and a take."""

    def read(format, content, **selectors):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        facts = {
            name: {"path": selector} if isinstance(selector, str) else {"path": selector[0], "take": selector[1]}
            for name, selector in selectors.items()
        }
        [reading] = format.parse(io.BytesIO(content), Source.model_validate({"format": format.name, "facts": facts}))
        return Outcome(reading)

    return read


class Outcome:
    def __init__(self, reading):
        self.reading = reading
        self.values = {fact.name: fact.value for fact in reading.facts}
        self.cited = {fact.name: [citation.stored() for citation in fact.citations] for fact in reading.facts}
        self.notes = "\n".join(reading.notes)
        self.discrepancies = list(reading.discrepancies)
        self.fingerprint = reading.fingerprint
