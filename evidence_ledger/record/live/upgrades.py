"""An engine that was upgraded in place is another setup. Its run would fail the identity of the old candidate."""

from collections.abc import Sequence
from contextlib import closing

from collectors.ingest.plan_file import PlanFile
from collectors.live.runs import environment
from collectors.live.runs.snapshot import ServerInfoClient
from collectors.live.servers.installed import installed_version
from collectors.live.servers.server import Server
from ledger.plan.engines import engine_named, is_version
from ledger.wording import spell
from projections.judge.run_view import RunView


def objection(loaded: PlanFile, name: str, server: Server, views: Sequence[RunView]) -> str | None:
    """Why the candidate should not be started. None too where the engine's version cannot be seen beforehand."""
    candidate = environment.with_env_files(loaded, name)
    declared, title = candidate.engine_version, engine_named(candidate.engine).title
    recorded = [str(seen.value) for view in views if not view.run.retracted and (seen := view.fact("engine.version"))]
    if not declared and not recorded:
        return None
    if candidate.url:
        with closing(ServerInfoClient(server, environment.api_key(candidate))) as asker:
            found, now = asker.snapshot().version, "its server has"
    else:
        found, now = installed_version(candidate, loaded.folder), "its command would start"
    if not found:
        return None
    if declared and not (is_version(declared, found) or _is_one_build(declared, found)):
        return (
            f"its engine_version is {spell(declared)}, and {now} {title} {found}. Bring that version back, "
            f'or test this one as a candidate of its own, with engine_version = "{found}"'
        )
    if recorded and not any(_is_one_build(version, found) for version in recorded):
        return (
            f"its runs are of {title} {recorded[-1]}, and {now} {found}. Each version is a candidate of its own: "
            f'leave {name} as it is, so that it keeps its runs, and add a copy with engine_version = "{found}"'
        )
    return None


def _is_one_build(one: str, other: str) -> bool:
    """A package's version may say more after the `+` than the engine does, such as `cpu`."""
    (first, _, local), (second, _, other_local) = one.partition("+"), other.partition("+")
    return first == second and (local.startswith(other_local) or other_local.startswith(local))
