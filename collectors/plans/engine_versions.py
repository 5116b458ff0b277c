"""An `engine_version` that no run could show."""

import re
from collections.abc import Iterator

from ledger.plan.engines import is_version
from ledger.plan.plan import Plan
from ledger.plan.wrappers import OFFICIAL_IMAGE

_VERSION = re.compile(r"(?=.*[0-9])(?!.*\.[xX]$)[A-Za-z0-9][\w.+-]*(?<![.+-])")
_RELEASE = re.compile(r"v?([0-9]+(?:\.[0-9]+){0,2})(?:\+.*|-(?!.*(?:dev|rc)).*)?")


def problems(plan: Plan) -> Iterator[str]:
    """Each starts with the key. Some releases' images state a development build's version, which is let pass."""
    for name, candidate in plan.candidates.items():
        if not (declared := candidate.engine_version):
            continue
        key = f"candidates.{name}.engine_version"
        if not _VERSION.fullmatch(declared):
            yield f'{key}: it must be one version, such as "0.32.0", or "0.32" for any 0.32.x'
        for image in filter(None, map(OFFICIAL_IMAGE.fullmatch, (candidate.image or "", *candidate.whole_command))):
            tagged, wanted = _RELEASE.fullmatch(image["tag"] or ""), _RELEASE.fullmatch(declared)
            if tagged and wanted and not (is_version(wanted[1], tagged[1]) or is_version(tagged[1], wanted[1])):
                yield f'{key}: it is "{declared}", but the image\'s tag is "{image["tag"]}"; correct one of them'
