"""The least that a script would do to read a file: bare_readers.py READER PATH."""

import csv
import json
import sys
from pathlib import Path

FIRST_NUMBER = 4
"""The column where a row's labels end."""


def with_units(path: Path) -> None:
    with path.open(newline="") as file:
        rows = csv.reader(file, skipinitialspace=True)
        next(rows)
        for row in rows:
            [float(cell.partition(" ")[0]) for cell in row[FIRST_NUMBER:]]


def without_units(path: Path) -> None:
    with path.open(newline="") as file:
        rows = csv.reader(file, skipinitialspace=True)
        next(rows)
        for row in rows:
            [float(cell) for cell in row[FIRST_NUMBER:]]


def document(path: Path) -> None:
    with path.open() as file:
        json.load(file)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
