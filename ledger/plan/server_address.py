"""Where a candidate's command tells its server to listen, and the API keys that it gives."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from ledger.plan import shell
from ledger.plan.command_line import API_KEY, PORT, likeliest_servers, server_options
from ledger.plan.plan import Candidate

_HOST = re.compile(r"""(?<!\S)--host[= ]["']?([\w.:][\w.:-]*)""")
_NO_KEY = re.compile(r"--|`|\$(?:[{(]|[A-Z_][A-Z0-9_]*$)")


def port_in(candidate: Candidate) -> str | None:
    """The digits of `--port`."""
    return _last(PORT, candidate)


def host_in(candidate: Candidate) -> str | None:
    return _last(_HOST, candidate)


def api_key_in(candidate: Candidate) -> str | None:
    if words := _words_for_server(candidate):
        return next(reversed(list(_api_keys([*_configured(candidate), *words]))), None)
    return next(iter(every_api_key_in(candidate)), None)


def every_api_key_in(candidate: Candidate) -> list[str]:
    """Of any program, and of a command that another program is handed as one argument."""
    keys: list[str] = []
    for words in shell.programs(candidate.whole_command):
        handed_on = (inner for word in words if " --api" in word for inner in shell.split(word))
        keys += (key for each in (words, *handed_on) for key in _api_keys(each))
    return [*keys, *_api_keys(_configured(candidate))]


def _configured(candidate: Candidate) -> list[str]:
    """The address and the keys that the `--config` file gives, as words."""
    own = server_options(candidate).own if candidate.config else {}
    values = {name: own[name] for name in ("host", "port", "api_key") if own.get(name) is not None}
    if "api_key" in values and candidate.config:  # as it was written, for a key may look like a number
        values["api_key"] = candidate.config.get("api_key") or []
    listed = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [word for name, value in listed.items() for word in (f"--{name}", *map(str, value))]


def _words_for_server(candidate: Candidate) -> list[str]:
    """Those of the last server that has a port, after what the script puts in the variables among them."""
    if not (servers := likeliest_servers(candidate)):
        return []
    server = next((each for each in reversed(servers) if PORT.search(" ".join(each.words))), servers[0])
    used = {name for word in server.words for name in re.findall(r"\$\{?(\w+)", word)}
    assignments = (word.partition("=") for words in shell.programs(candidate.whole_command) for word in words)
    values = (value for name, _, value in assignments if name.removesuffix("+") in used)
    return [*(word for value in values for words in shell.split(value) for word in words), *server.words]


def _last(option: re.Pattern[str], candidate: Candidate) -> str | None:
    """Where the server is not recognised, that of any program."""
    words = _words_for_server(candidate) or candidate.whole_command
    found: list[str] = option.findall(" ".join([*_configured(candidate), *words]))
    return found[-1] if found else None


def _api_keys(words: Sequence[str]) -> Iterator[str]:
    """vLLM takes several after one flag. Of those, the first that a shell does not fill in."""
    for at, word in enumerate(words):
        flag, equals, attached = word.partition("=")
        if flag not in API_KEY:
            continue
        rest = words[at + 1 :]
        values = [attached] if equals else [*rest[:1], *takewhile(lambda each: not each.startswith("-"), rest)]
        yield from islice((each for each in values if each and not _NO_KEY.match(each)), 1)
