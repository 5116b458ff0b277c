"""A container's memory, as `docker stats` shows it."""

from typing import Any

from collectors.live.samplers.sampler import Unmeasurable

# Page cache that the kernel would drop first: cgroup v1 has both keys, and only the first covers nested groups.
_RECLAIMABLE = ("total_inactive_file", "inactive_file")


def memory_bytes(container: Any) -> int | None:
    """None once the container has ended."""
    from docker.errors import NotFound

    try:
        memory = container.stats(stream=False, one_shot=True).get("memory_stats") or {}
        if not memory.get("usage") and not container.client.api.inspect_container(container.id)["State"]["Running"]:
            return None
    except NotFound:
        return None
    if not (usage := memory.get("usage")):
        raise Unmeasurable("the container's RAM was not read: Docker gave no figure, as without a memory cgroup")
    details = memory.get("stats") or {}
    reclaimable = next((details[key] for key in _RECLAIMABLE if key in details), 0)
    return int(usage - reclaimable if reclaimable < usage else usage)
