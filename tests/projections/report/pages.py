"""Campaigns to report on, and a report read back."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.support.workspace import STARTED, good_log

ROOM = '[gates.room]\nafter = ["started"]\nrequire = ["gpu.free_mib.min >= 1024"]\n'
GPU_HEADER = "timestamp, index, uuid, name, memory.used [MiB], memory.free [MiB]\n"
UUID = "GPU-0a1b2c3d-0000-4000-8000-0123456789ab"


def gpu_file(free):
    """One row for each reading of free memory, half a second apart."""
    free = [*free]
    total = max([23000, *free])
    start = datetime(2026, 11, 1, tzinfo=UTC)
    return GPU_HEADER + "".join(
        f"{start + timedelta(seconds=at / 2):%Y/%m/%d %H:%M:%S.%f}"[:-3]
        + f", 0, {UUID}, NVIDIA L4, {total - mib} MiB, {mib} MiB\n"
        for at, mib in enumerate(free)
    )


def with_gpu(workspace, free):
    workspace.plan(STARTED + ROOM)
    return workspace.collect(log=good_log(), gpu=gpu_file(free))


class Page:
    def __init__(self, workspace, *arguments, name="report.html", **options):
        workspace.run("report", "--out", name, *arguments, **options)
        self.path = workspace.folder / name
        self.html = self.path.read_text(encoding="utf-8")
        self.data = json.loads(re.search(r'id="evidence">(.*?)</script>', self.html, re.DOTALL)[1])

    def part(self, name):
        return re.search(rf'<section id="{name}".*?</section>', self.html, re.DOTALL)[0]

    def opened(self, key):
        """The titles of the facts in a chain, or its own if it is one."""
        chain = self.data["chains"][key]
        return [chain["title"]] if "source" in chain else [self.opened(each)[0] for each in chain.get("facts", [])]

    def fact(self, name):
        return next(c for c in self.data["chains"].values() if c["title"].startswith(f"{name} = ") and "source" in c)

    def cited(self, name):
        rows = (self.data["rows"][at] for at in self.fact(name)["rows"])
        return {place: text for place, text, cited in rows if cited}
