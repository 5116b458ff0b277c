"""The table that a benchmark prints."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace

from collectors.live.samplers import machine


@dataclass(frozen=True)
class Row:
    work: str
    reference: str
    measured: str
    aim: str
    is_met: bool


def print_rows(rows: Iterable[Row]) -> bool:
    """As they are measured. Returns whether an aim was missed."""
    print(f"{machine.describe()}, Python {sys.version.split()[0]}\n")
    print("| work | reference | measured | aim |\n|---|---|---|---|")
    missed = False
    for row in rows:
        print(
            f"| {row.work} | {row.reference} | {row.measured} | {row.aim}{'' if row.is_met else ': **missed**'} |",
            flush=True,
        )
        missed |= not row.is_met
    return missed


def faster(work: str, ours: float, reference: str, theirs: float, least: float) -> Row:
    measured = f"{theirs / ours:.2f} times its rate ({ours:.3g} s, {theirs:.3g} s)"
    return Row(work, reference, measured, f"at least {least:g}", theirs / ours >= least)


def within(work: str, ours: float, reference: str, theirs: float, most: float) -> Row:
    measured = f"{ours / theirs:.2f} times its time ({ours:.3g} s, {theirs:.3g} s)"
    return Row(work, reference, measured, f"at most {most:g}", ours / theirs <= most)


def unaimed(work: str, ours: float, reference: str, theirs: float) -> Row:
    return replace(within(work, ours, reference, theirs, 1), aim="none", is_met=True)


def memory(work: str, megabytes: float, most: int = 200) -> Row:
    return Row(work, "", f"{megabytes:.0f} MB", f"under {most} MB", megabytes < most)
