"""The `evidence` command: which module serves each verb, and how an error becomes one line and an exit code."""

import errno
import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from cli.options import LEDGER_HELP, Exit

# A command's module is imported only when it runs, so that `--help` and plumbing start quickly.
COMMANDS = {
    "Record": {
        "init": ("recording", "Make a ledger, and a key if you have none"),
        "plan": ("recording", "Freeze a plan, or amend it"),
        "collect": ("recording", "Record a run from files"),
        "run": ("running", "Launch, watch and probe a server, and record the run"),
        "pin": ("pinning", "Pin an upstream source or a model folder"),
        "import": ("importing", "Take in a document or an evidence folder, and audit it"),
    },
    "Judge": {
        "gates": ("judging", "Show each candidate's gates and verdict"),
        "explain": ("explaining", "Show the events and bytes behind a claim"),
        "fit": ("fitting", "Work out whether a context fits the KV cache"),
        "parse": ("parsing", "Print a file's facts, with no ledger"),
    },
    "Decide and correct": {
        "review": ("reviewing", "Record a reviewer's findings and breakage probes"),
        "prune": ("deciding", "Rule a candidate out, with a reason"),
        "promote": ("deciding", "Approve a qualified candidate in its present gate state"),
        "retract": ("correcting", "Withdraw a run or a pruning, with a reason"),
        "redact": ("redacting", "Erase an object or an event's body, and keep the record"),
        "reparse": ("correcting", "Read stored files again after a parser or source changed"),
    },
    "Publish and audit": {
        "project": ("publishing", "Write the documents, or check them for drift"),
        "report": ("reporting", "Write one HTML page in which every value opens its evidence"),
        "bundle": ("bundling", "Pack candidates' evidence for an auditor"),
        "proof": ("attesting", "Prove that one event is in its log"),
        "attest": ("attesting", "Sign a verdict as an in-toto statement"),
        "verify": ("auditing", "Check signatures, objects and facts"),
    },
    "Share": {
        "writer": ("writers", "Make, add, list and revoke the keys that may write"),
        "owner": ("writers", "Hand the ledger to a new key"),
        "push": ("syncing", "Send what is new to a folder or to S3"),
        "pull": ("syncing", "Fetch and verify what is new there"),
    },
    "Plumbing": {
        "append": ("plumbing", "Commit events of your own kinds"),
        "put": ("plumbing", "Store files as they are"),
        "cat": ("plumbing", "Print an object"),
        "log": ("plumbing", "List events"),
        "digest": ("digesting", "Print a document's canonical digest"),
    },
}
_MODULES = {name: module for section in COMMANDS.values() for name, (module, _) in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"cli.commands.{_MODULES[cmd_name]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:8}", summary) for name, (_, summary) in section.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--ledger", type=click.Path(path_type=Path), metavar="DIR", help=LEDGER_HELP)
@click.version_option(package_name="evidence-ledger")
@click.pass_context
def evidence(context: click.Context, ledger: Path | None) -> None:
    """Qualify an LLM serving setup, with every claim traced to signed, hashed evidence.

    Exit codes: 0 done or holds; 1 a gate or check failed; 2 bad usage or input, nothing written; 3 inconclusive.
    """
    from cli.views import activity
    from cli.views.terminal import warn
    from collectors.live.servers.orphans import orphans
    from ledger.disk.home import Home

    context.obj = ledger
    if context.invoked_subcommand != "run":  # which has a line of its own
        context.with_resource(activity.shown())
    for leftover in orphans(Home().path):
        warn(leftover)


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
    from ledger.disk.os_errors import storage_error
    from ledger.errors import DamageError, LedgerError, UncertainError

    match error:
        case click.UsageError(ctx=context):
            command = context.command_path if context else "evidence"
            return f"{error.format_message()} See `{command} --help`.", Exit.BAD_INPUT
        case DamageError():
            return f"the ledger does not verify: {error}", Exit.FAILED
        case UncertainError():
            return str(error), Exit.UNCERTAIN
        case OSError(errno=errno.ENOSPC, filename=None):  # the ledger's own writes all name their file
            return "no space is left for the output; whatever the command recorded stands", Exit.UNCERTAIN
        case UnicodeEncodeError():
            return "an argument is not valid UTF-8", Exit.BAD_INPUT
        case RecursionError():
            return "the input is nested too deeply", Exit.BAD_INPUT
        case LedgerError():
            return str(error), Exit.BAD_INPUT
        case OSError():
            return str(storage_error(error)), Exit.BAD_INPUT
    return f"a fault in evidence-ledger: {error!r}; please report it, with the output under EVIDENCE_DEBUG=1", Exit.BUG


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # a long history is millions of small objects, which the default would scan over and over
    code = run()
    if code in (Exit.CLOSED_PIPE, Exit.UNCERTAIN):  # or Python would try the same output again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(code)
