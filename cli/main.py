"""The `evidence` command: its list of commands, and how an error becomes one line and an exit code."""

import errno
import gc
import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

import click

from cli.options import LEDGER_HELP, Exit

# Each is the function of its name in the module of its name. That is imported only when it runs,
# so that `--help` and plumbing start quickly.
COMMANDS = {
    "Record": {
        "run": "Launch, watch and probe a server, and record the run",
        "new": "Write a first plan from a command, a Compose file or a folder",
        "init": "Make a ledger, and a key if you have none",
        "plan": "Freeze a plan, or amend it",
        "collect": "Record a run from files",
        "pin": "Pin an upstream source or a model folder",
        "stamp": "Have an RFC 3161 authority timestamp all that is recorded",
        "import": "Take in a document or an evidence folder, and audit it",
    },
    "Judge": {
        "status": "Rank each plan's candidates, one line for each",
        "gates": "Show each candidate's gates and verdict",
        "compare": "Show two candidates' recipes and figures side by side",
        "check": "Tell whether a server is the one that qualified",
        "explain": "Show the events and bytes behind a claim",
        "fit": "Work out whether a context fits the KV cache",
        "parse": "Print a file's facts, with no ledger",
    },
    "Decide and correct": {
        "review": "Record a reviewer's findings and breakage probes",
        "prune": "Rule a candidate out, with a reason",
        "promote": "Approve a qualified candidate in its present gate state",
        "retract": "Withdraw a run or a pruning, with a reason",
        "redact": "Erase an object or an event's body, and keep the record",
        "reparse": "Read stored files again after a parser or source changed",
    },
    "Publish and audit": {
        "project": "Write the documents, or check them for drift",
        "report": "Write one HTML page in which every value opens its evidence",
        "export": "Write every fact as a table, or a recipe ready to deploy",
        "bundle": "Pack candidates' evidence for an auditor",
        "proof": "Prove that one event is in its log",
        "attest": "Sign a verdict as an in-toto statement",
        "verify": "Check signatures, objects and facts",
    },
    "Share": {
        "writer": "Make, add, list and revoke the keys that may write",
        "owner": "Hand the ledger to a new key",
        "push": "Send what is new to a folder or to S3",
        "pull": "Fetch and verify what is new there",
    },
    "Plumbing": {
        "append": "Commit events of your own kinds",
        "put": "Store files as they are",
        "cat": "Print an object",
        "log": "List events",
        "digest": "Print a document's canonical digest",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"cli.commands.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", summary) for name, summary in section.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--ledger", type=click.Path(path_type=Path), metavar="DIR", help=LEDGER_HELP)
@click.version_option(package_name="evidence-ledger")
@click.pass_context
def evidence(context: click.Context, ledger: Path | None) -> None:
    """Qualify an LLM serving setup, with every claim traced to signed, hashed evidence.

    \b
    To begin:  evidence run -- vllm serve MODEL
           or  evidence new --from FOLDER

    Exit codes: 0 done or holds; 1 a gate or check failed; 2 bad usage or input, nothing written; 3 inconclusive.
    """
    from cli.views import activity
    from cli.views.terminal import warn
    from evidence_ledger.base.handle import Handle
    from evidence_ledger.base.orphans import warn_of_orphans
    from store import locks

    context.obj = ledger
    locks.command = f"evidence {context.invoked_subcommand}"
    if context.invoked_subcommand != "run":  # which has a line of its own
        context.with_resource(activity.shown())
    warn_of_orphans(Handle(ledger, warn))


def run(arguments: list[str] | None = None) -> int:
    try:
        code = evidence.main(arguments, "evidence", standalone_mode=False)
        sys.stdout.flush()
        return int(code or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.BAD_INPUT
    except click.Abort:
        return Exit.INTERRUPTED
    except SystemExit as exiting:  # click itself ends so: with 0 for shell completion, and with 1 for a closed pipe
        return Exit.CLOSED_PIPE if exiting.code else Exit.HOLDS
    except BrokenPipeError:
        return Exit.CLOSED_PIPE
    except Exception as error:
        message, code = _diagnose(error)
        if code == Exit.BUG and os.environ.get("EVIDENCE_DEBUG"):
            raise
        from cli.views.terminal import warn

        warn(message, label="error")
        return code


def _diagnose(error: Exception) -> tuple[str, Exit]:
    from evidence_ledger.base.errors import as_ledger_error
    from ledger.errors import DamageError, UncertainError, UpgradeError

    match error:
        case click.UsageError(ctx=context):
            command = context.command_path if context else "evidence"
            return f"{error.format_message()} See `{command} --help`.", Exit.BAD_INPUT
        case DamageError():
            return f"the ledger does not verify: {error}", Exit.FAILED
        case UpgradeError():
            return str(error), Exit.INCONCLUSIVE
        case UncertainError():
            return str(error), Exit.UNCERTAIN
        case OSError(errno=errno.ENOSPC, filename=None):  # the ledger's own writes all name their file
            return "no space is left for the output; whatever the command recorded stands", Exit.UNCERTAIN
    if refusal := as_ledger_error(error):
        return str(refusal), Exit.BAD_INPUT
    return f"a fault in evidence-ledger: {error!r}; please report it, with the output under EVIDENCE_DEBUG=1", Exit.BUG


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # a long history is millions of small objects, which the default would scan over and over
    if "run" not in sys.argv:  # which would hand it down to the server
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or every installed package is searched for one
    code = run()
    gc.freeze()  # or Python would scan every class and function for cycles as it exits
    if code in (Exit.CLOSED_PIPE, Exit.UNCERTAIN):  # or Python would try the same output again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(code)
