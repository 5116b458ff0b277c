from collectors.parsers.formats import ALL_FORMATS
from ledger.plan.engines import ENGINES


def test_the_engines_are_those_whose_logs_can_be_read():
    assert set(ENGINES) == {name for name, format in ALL_FORMATS.items() if format.role == "log"}
