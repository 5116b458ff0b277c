"""What kind of machine this is, in terms that do not identify it."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import psutil
from pydantic import JsonValue

_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


def describe() -> dict[str, JsonValue]:
    arch = platform.machine().lower()
    return {
        "os": sys.platform,
        "arch": _ARCHITECTURES.get(arch, arch),
        "cpu": _cpu_model() or arch,
        "cpu_count": psutil.cpu_count(),
        "ram_gib": round(psutil.virtual_memory().total / 2**30, 2),
    }


def _cpu_model() -> str | None:
    """Linux on most Arm machines names none."""
    try:
        if sys.platform == "darwin":
            return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    except (OSError, subprocess.SubprocessError):
        return None
    return " ".join(named[1].split()) if named else None
