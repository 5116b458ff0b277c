"""What `evidence new` writes and prints."""

import shlex
import subprocess

from collectors.parsers.plans import toml_plan


def drafted(user, *arguments):
    """Its JSON, and the plan as it is read from the file."""
    output = user.run("new", "--json", *arguments).json
    return output, toml_plan.parse((user.folder / output["file"]).read_bytes())


def only_candidate(user, *arguments):
    output, plan = drafted(user, *arguments)
    [candidate] = plan.candidates.values()
    return candidate.stored(), output["left_out"]


def follow(user, lines, codes=(0,)):
    """Runs the printed lines, and gives each candidate's verdict."""
    for line in lines[:-1]:
        pipe, _, command = line.rpartition(" | ")
        piped = subprocess.check_output(pipe, shell=True, cwd=user.folder).decode() if pipe else ""
        result = user.run(*shlex.split(command)[1:], stdin=piped, code=None)
        assert result.code in codes, result.err
    judged = user.run(*shlex.split(lines[-1])[1:], "--json", code=None).json["candidates"]
    return {name: each["verdict"] for name, each in judged.items()}
