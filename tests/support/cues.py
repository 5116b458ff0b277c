"""Choosing how collectors/privacy searches a text, whatever its length."""

import sys
from unittest import mock

from collectors.privacy import cues


def by_cues():
    return mock.patch.multiple(cues, LONG=0, SPACING=1)


def without_cues():
    return mock.patch.object(cues, "LONG", sys.maxsize)
