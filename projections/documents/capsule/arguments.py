"""The engine's arguments as a plan declares them, each under its usual name."""

from pydantic import JsonValue

from ledger.plan.command_line import Options, aliases_for, server_options, spread_all
from ledger.plan.plan import Candidate
from projections.documents.recipe import declared_options


class DeclaredArguments:
    def __init__(self, candidate: Candidate) -> None:
        self._aliases = aliases = aliases_for(candidate.engine)
        expected = {name.removeprefix("requested."): value for name, value in candidate.expect.items()}
        self._values = _gathered(declared_options(candidate) | spread_all(expected, aliases))
        self._doubtful = _gathered(server_options(candidate).doubtful)

    def get(self, spelling: str) -> JsonValue:
        return self._values.get(self._aliases.get(spelling, spelling))

    def may_have(self, name: str) -> bool:
        return self.get(name) is not None or name in self._doubtful

    def spellings(self, name: str) -> list[str]:
        """The names under which a log may list it."""
        return [name, *(alias for alias, usual in self._aliases.items() if usual.partition(".")[0] == name)]


def _gathered(options: Options) -> Options:
    """With the keys of a JSON value in one object again."""
    gathered: Options = {}
    for key, value in options.items():
        name, _, member = key.partition(".")
        if member:
            others = gathered.get(name)
            gathered[name] = {**others, member: value} if isinstance(others, dict) else {member: value}
        else:
            gathered[name] = value
    return gathered
